# The official TypeScript MCP client, which cmd/frockhost's tests run against "frockhost serve".
command -v node >/dev/null || apt_install nodejs
command -v npm >/dev/null || apt_install npm
export FROCKHOST_TEST_MCP_CLIENT=$scratch/mcp-client
npm install --prefix "$FROCKHOST_TEST_MCP_CLIENT" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error \
	@modelcontextprotocol/sdk@1.32.3
