# The real MCP servers that cmd/frockhost's tests wrap and call, among them those of docs/recipes.md.
command -v node >/dev/null || apt_install nodejs
command -v npm >/dev/null || apt_install npm
export FROCKHOST_TEST_MCP_SERVERS=$scratch/mcp-servers
npm install --prefix "$FROCKHOST_TEST_MCP_SERVERS" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error \
	@modelcontextprotocol/server-{filesystem,memory,everything}@2026.8.31 \
	@modelcontextprotocol/server-{postgres@0.6.2,gitlab@2025.4.25} @playwright/mcp@0.0.86
