package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/internal/charset"
)

// envToken is the environment variable that holds the bearer token. No flag takes the token itself, since other
// users can read a command line.
const envToken = "FROCKHOST_TOKEN"

// httpFlags are the flags of a command that can serve HTTP.
type httpFlags struct {
	addr      string
	tokenFile string
	hosts     []string
	drain     time.Duration
}

func (f *httpFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "http", "", "serve HTTP on this `address`, such as 127.0.0.1:8765; port 0 picks a free one")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `file` with the bearer token that HTTP clients must send (default $"+envToken+")")
	flags.StringSliceVar(&f.hosts, "allow-host", nil, "a host `name` by which HTTP clients reach this server")
	flags.DurationVar(&f.drain, "drain", 30*time.Second, "how long calls over HTTP may go on after SIGTERM")
	cobra.CheckErr(cmd.MarkFlagFilename("token-file"))
}

// An endpoint holds the listener and the options with which serve answers HTTP.
type endpoint struct {
	listener net.Listener
	opts     *mcpserver.HTTPOptions
	drain    time.Duration
	metrics  *metrics
}

// listen opens the port that --http names, or returns nil without that flag. It checks the options first, so it
// never opens a port that it would refuse to serve.
func (f *httpFlags) listen(cmd *cobra.Command) (*endpoint, error) {
	if !cmd.Flags().Changed("http") {
		if f.tokenFile != "" || len(f.hosts) > 0 {
			return nil, usagef("--token-file and --allow-host need --http")
		}
		if cmd.Flags().Changed("drain") {
			return nil, usagef("--drain needs --http")
		}
		return nil, nil
	}
	if f.drain < 0 {
		return nil, usagef("--drain %v is negative: give a time such as 30s, or 0 to cancel calls at once", f.drain)
	}
	if _, _, err := net.SplitHostPort(f.addr); err != nil {
		return nil, usagef("--http %q is not an address: give a host and a port, such as 127.0.0.1:8765", f.addr)
	}
	addr, err := net.ResolveTCPAddr("tcp", f.addr)
	if err != nil {
		return nil, usagef("--http: %v", err)
	}
	opts := &mcpserver.HTTPOptions{Hosts: f.hosts}
	opts.Token, err = f.token()
	if err != nil {
		return nil, usagef("--token-file: %v", err)
	}
	if err := opts.Check(addr); errors.Is(err, mcpserver.ErrNeedsToken) {
		return nil, usagef("%v: set %s or pass --token-file. For this machine alone, use --http 127.0.0.1:%d", err, envToken, addr.Port)
	} else if err != nil {
		return nil, usageError{err}
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address for --http", err)
	}
	m := newMetrics()
	opts.Metrics, opts.OnSessions = m.handler(), m.setSessions
	return &endpoint{listener: listener, opts: opts, drain: f.drain, metrics: m}, nil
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
	token := strings.TrimSpace(string(charset.Decode(data)))
	if err == nil && (token == "" || len(data) > limit) {
		err = fmt.Errorf("%s must hold a token of 1 to %d bytes", f.tokenFile, limit)
	}
	return token, err
}
