package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
)

const editReport = "edit"

// An editCase is one call to edit_file with replace_all, on a file that repeats one line.
type editCase struct{ name, encoding, line, from, to, edited string }

var editCases = []editCase{
	{"UTF-8, every comma", "", "1,a,2,b,3,c,4,d\n", ",", ";", "1;a;2;b;3;c;4;d\n"},
	{"UTF-8 with CRLF, every line's end", "", "1,a,2,b,3,c,4,\r\n", ",\n", ";\n", "1,a,2,b,3,c,4;\r\n"},
	{"UTF-16, every comma", "utf-16le", "東京,大阪府\r\n", ",", ";", "東京;大阪府\r\n"},
}

// reportEdits measures each editCase once on a file of size bytes, and prints a table. It does nothing if size
// is zero.
func reportEdits(ctx context.Context, l *lab, size int, w io.Writer) error {
	if size == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s: replace_all in %d bytes\n\nfile\ttime\tplugin's peak\thost's peak\n", editReport, size)
	for _, c := range editCases {
		took, peak, err := c.measure(ctx, l, size)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", editReport, c.name, err)
		}
		fmt.Fprintf(table, "%s\t%.1f s\t%.0f MiB\t%.0f MiB\n", c.name, took.Seconds(), peak.plugins[0], peak.host)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// content returns a file of about size bytes that repeats line.
func (c editCase) content(line string, size int) []byte {
	// The errors are ignored, because each case names a known encoding that can represent its line.
	encoding, _ := charset.Named(c.encoding)
	data, _ := encoding.Encode([]byte(line))
	return bytes.Repeat(data, size/len(data))
}

func (c editCase) measure(ctx context.Context, l *lab, size int) (took time.Duration, peak treeMemory, err error) {
	const text = "version: 1\npackages: [{source: 'builtin:files', grants: {workspace: [{path: ., access: write}]}}]\n"
	program, err := l.buildHost(ctx)
	if err != nil {
		return 0, peak, err
	}
	dir, err := os.MkdirTemp(l.scratch, "")
	if err != nil {
		return 0, peak, err
	}
	file, table := filepath.Join(dir, composition.FileName), filepath.Join(dir, "table.csv")
	err = errors.Join(os.WriteFile(file, []byte(text), 0o600), os.WriteFile(table, c.content(c.line, size), 0o600),
		exec.CommandContext(ctx, program, "-f", file, "lock").Run())
	if err != nil {
		return 0, peak, err
	}
	serve := exec.Command(program, "-f", file, "serve")
	session, err := connectMCP(ctx, serve)
	if err != nil {
		return 0, peak, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()

	began := time.Now()
	_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "edit_file", Arguments: map[string]any{
		"path": "table.csv", "old_text": c.from, "new_text": c.to, "replace_all": true, "encoding": c.encoding,
	}})
	took = time.Since(began)
	edited, readErr := os.ReadFile(table)
	if err != nil || readErr != nil || !bytes.Equal(edited, c.content(c.edited, size)) {
		return 0, peak, errors.Join(errors.New("the file does not have the edit"), err, readErr)
	}
	peak, err = measureTree(serve.Process.Pid, peakResident)
	if err == nil && len(peak.plugins) != 1 {
		err = fmt.Errorf("the host has %d plugins below it", len(peak.plugins))
	}
	return took, peak, err
}
