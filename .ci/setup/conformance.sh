# The official MCP conformance suite, and the Node.js 22 that it needs. Debian's is older, so it comes from conda-forge.
command -v npm >/dev/null || apt_install npm
if node -e 'process.exit(+(parseInt(process.versions.node) < 22))'; then
	FROCKHOST_TEST_NODE22=$(command -v node)
else
	command -v micromamba >/dev/null || fail "The MCP conformance suite needs Node.js 22 or later. Install that, or micromamba."
	micromamba create -q -y -p "$scratch/node22" -c conda-forge nodejs=22
	FROCKHOST_TEST_NODE22=$scratch/node22/bin/node
fi
npm install --prefix "$scratch/conformance" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error \
	@modelcontextprotocol/conformance@0.2.0-alpha.12
export FROCKHOST_TEST_NODE22 FROCKHOST_TEST_CONFORMANCE=$scratch/conformance/node_modules/.bin/conformance
