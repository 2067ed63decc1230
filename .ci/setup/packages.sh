# The registry, and the programs beside it, with which the tests publish, pull, sign and install packages, and check the
# workflow that "frockhost init --ci" writes.
apt_install docker-registry openssh-client
command -v python3 >/dev/null || apt_install python3
missing=()
for program in oras cosign uv actionlint shellcheck; do
	command -v "$program" >/dev/null || missing+=("$program")
done
if ((${#missing[@]})); then
	command -v micromamba >/dev/null || fail "The tests of packages need ${missing[*]}. Install them, or micromamba."
	micromamba create -q -y -p "$scratch/packages" -c conda-forge "${missing[@]}"
	PATH=$PATH:$scratch/packages/bin
fi
