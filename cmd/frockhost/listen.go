package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host/mcpserver"
)

// envToken holds the bearer token. No flag does, since other users can read a command line.
const envToken = "FROCKHOST_TOKEN"

// httpFlags are the flags of a command that can serve HTTP.
type httpFlags struct {
	addr      string
	tokenFile string
	hosts     []string
}

func (f *httpFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "http", "", "serve HTTP on this `address`, such as 127.0.0.1:8765; port 0 picks a free one")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `file` with the bearer token that HTTP clients must send (default $"+envToken+")")
	flags.StringSliceVar(&f.hosts, "allow-host", nil, "a host `name` by which HTTP clients reach this server")
	must(cmd.MarkFlagFilename("token-file"))
}

// listen returns no listener without --http. It opens no port that it would refuse to serve.
func (f *httpFlags) listen(cmd *cobra.Command) (net.Listener, *mcpserver.HTTPOptions, error) {
	if !cmd.Flags().Changed("http") {
		if f.tokenFile != "" || len(f.hosts) > 0 {
			return nil, nil, usagef("--token-file and --allow-host need --http")
		}
		return nil, nil, nil
	}
	if _, _, err := net.SplitHostPort(f.addr); err != nil {
		return nil, nil, usagef("--http %q is not an address: give a host and a port, such as 127.0.0.1:8765", f.addr)
	}
	addr, err := net.ResolveTCPAddr("tcp", f.addr)
	if err != nil {
		return nil, nil, usagef("--http: %v", err)
	}
	opts := &mcpserver.HTTPOptions{Hosts: f.hosts}
	if opts.Token, err = f.token(); err != nil {
		return nil, nil, usagef("--token-file: %v", err)
	}
	if err := opts.Check(addr); errors.Is(err, mcpserver.ErrNeedsToken) {
		return nil, nil, usagef("%v: set %s or pass --token-file. For this machine alone, use --http 127.0.0.1:%d", err, envToken, addr.Port)
	} else if err != nil {
		return nil, nil, usageError{err}
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: choose another address for --http", err)
	}
	return listener, opts, nil
}

func (f *httpFlags) token() (string, error) {
	const limit = 4 << 10
	if f.tokenFile == "" {
		return strings.TrimSpace(os.Getenv(envToken)), nil
	}
	file, err := os.Open(f.tokenFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if err == nil && (token == "" || len(data) > limit) {
		err = fmt.Errorf("%s must hold a token of 1 to %d bytes", f.tokenFile, limit)
	}
	return token, err
}
