# The tests of tcp grants start PostgreSQL servers of their own, so the package makes no cluster.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
	mkdir -p /etc/postgresql-common/createcluster.d
	echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/frockhost.conf
	apt_install postgresql
fi
