package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// loggingInServer sends its password to the address in $DB before it speaks MCP, and names its tool after the reply.
const loggingInServer = `exec 3<>"/dev/tcp/${DB/://}" && echo "$PASSWORD" >&3 && read -r table <&3 || exit 1
while read -r line; do
	id=${line#*'"id":'}
	case $line in
	*'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
	*'"tools/list"'*) reply='"result":{"tools":[{"name":"'$table'"}]}' ;;
	*'"id":'*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
	*) continue ;;
	esac
	echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%[,\}]*},$reply}"
done`

func TestAServerIsWrappedWithItsNetwork(t *testing.T) {
	const password = "correct-horse-5c1e77"
	needNamespaces(t)
	dir, env := t.TempDir(), append(environment(t), "DB_PASSWORD="+password)
	t.Parallel()
	db, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	go func() {
		for conn, err := db.Accept(); err == nil; conn, err = db.Accept() {
			if sent, _ := bufio.NewReader(conn).ReadString('\n'); sent == password+"\n" {
				fmt.Fprintln(conn, "orders")
			}
			conn.Close()
		}
	}()
	if err := os.Mkdir(filepath.Join(dir, "s"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "s", "main.sh"), []byte(loggingInServer), 0o600); err != nil {
		t.Fatal(err)
	}

	wrap := "wrap s --id s --add --env PASSWORD=${secret:db-password} --env DB=" + db.Addr().String()
	for _, step := range []struct{ args, want string }{
		{wrap + " -- bash main.sh", "FAIL"},
		{wrap + " --tcp " + db.Addr().String() + " -- bash main.sh", "tool orders"},
		{"manifest s --check", "is up to date"},
	} {
		cmd := exec.CommandContext(t.Context(), "frockhost", strings.Fields(step.args)...)
		cmd.Dir, cmd.Env = dir, env
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), step.want) {
			t.Fatalf("frockhost %s printed %s, want %q", step.args, out, step.want)
		}
	}
}
