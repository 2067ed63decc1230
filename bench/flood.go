package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/host"
)

const floodReport = "flood"

// A flood is a number of clients of `serve --http` that each make one call of size bytes at the same time.
type flood struct{ callers, size int }

// A floodCase is one kind of large call. want is a text that the right answer contains.
type floodCase struct {
	name, policy, call, want string
	plugins                  []string
}

func (f flood) cases() []floodCase {
	const unit = "some text "
	text := strings.Repeat(unit, f.size/len(unit))
	echo := `{"name":"echo","arguments":{"text":"` + text + `"}}`
	fill := fmt.Sprintf(`{"name":"fill","arguments":{"text":%q,"times":%d}}`, unit, f.size/len(unit))
	return []floodCase{
		{"denied", "policy: {default: deny}", echo, "governance_denied", []string{"echo"}},
		{"echoed, through a hook", "", echo, text, []string{"hook", "echo"}},
		{"large result", "", fill, text, []string{"fill"}},
	}
}

// report measures each kind of flood once, and prints a table. It does nothing if there are no callers.
func (f flood) report(ctx context.Context, l *lab, w io.Writer) error {
	if f.callers == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s: %d callers of %d bytes\n\ncalls\ttime\thost's peak\tstore's peak\n", floodReport, f.callers, f.size)
	for _, c := range f.cases() {
		took, peak, err := f.measure(ctx, l, c)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", floodReport, c.name, err)
		}
		fmt.Fprintf(table, "%s\t%.1f s\t%.0f MiB\t%.0f MiB\n", c.name, took.Seconds(), peak.host, peak.store)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (f flood) measure(ctx context.Context, l *lab, c floodCase) (took time.Duration, peak treeMemory, err error) {
	serve, url, err := c.serve(ctx, l)
	if err != nil {
		return 0, peak, err
	}
	defer func() { err = errors.Join(err, serve.Process.Signal(os.Interrupt), serve.Wait()) }()

	call, want := `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":`+c.call+`}`, []byte(c.want)
	callers, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for range f.callers {
		callers.Go(func() error {
			session, err := post(ctx, url, "", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`, []byte("serverInfo"))
			if err == nil {
				_, err = post(ctx, url, session, call, want)
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		return 0, peak, err
	}
	took = time.Since(began)
	peak, err = measureTree(serve.Process.Pid, peakResident)
	return took, peak, err
}

// serve starts `frockhost serve --http` for this case, and returns its URL. The last plugin gets 8 GiB, so
// that it can hold every caller's result at once.
func (c floodCase) serve(ctx context.Context, l *lab) (_ *exec.Cmd, url string, _ error) {
	program, err := l.buildHost(ctx)
	if err != nil {
		return nil, "", err
	}
	file, err := l.lock(ctx, c.policy, c.plugins...)
	if err != nil {
		return nil, "", err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, "", err
	}
	if err := os.WriteFile(file, append(text, "    limits: {memory: 8GiB, deadline: 10m}\n"...), 0o600); err != nil {
		return nil, "", err
	}
	if _, err := host.Lock(ctx, file, nil); err != nil {
		return nil, "", err
	}

	serve := exec.Command(program, "-f", file, "serve", "--http", "127.0.0.1:0")
	serve.Env = append(serve.Environ(), "FROCKHOST_TOKEN=")
	stderr, err := serve.StderrPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		return nil, "", err
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if _, url, ok := strings.Cut(lines.Text(), "serving MCP at "); ok {
			go io.Copy(io.Discard, stderr) //nolint:errcheck // The copy only drains the pipe, and ends when the server exits.
			return serve, url, nil
		}
		fmt.Fprintln(l.progress, lines.Text())
	}
	return nil, "", errors.Join(errors.New("the server did not start"), serve.Wait())
}

// post sends one MCP message, and checks that the answer contains want. It avoids the MCP SDK's client, whose
// copies of the message would take more memory than the server does.
func post(ctx context.Context, url, session, message string, want []byte) (newSession string, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(message))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err == nil && !bytes.Contains(answer, want) {
		err = fmt.Errorf("the answer was %.300q", answer)
	}
	return res.Header.Get("Mcp-Session-Id"), err
}
