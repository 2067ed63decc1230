# Three of the MCP project's own servers, which cmd/frockhost's tests wrap and call.
command -v node >/dev/null || apt_install nodejs
command -v npm >/dev/null || apt_install npm
export FROCKHOST_TEST_MCP_SERVERS=$scratch/mcp-servers
npm install --prefix "$FROCKHOST_TEST_MCP_SERVERS" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error \
	@modelcontextprotocol/server-{filesystem,memory,everything}@2026.8.31
