# An MCP server with one tool, so that the blobs hold the archive of a folder.
while read -r line; do
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"greeter","version":"1.0.0"}}' ;;
	*'"tools/list"'*) result='{"tools":[{"name":"greet","description":"Say hello.","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) result='{"content":[{"type":"text","text":"hello"}]}' ;;
	*'"id":'*) result='{}' ;;
	*) continue ;;
	esac
	id=${line#*'"id":'}
	printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%[,\}]*}" "$result"
done
