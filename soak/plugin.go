package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

// toolArgs are the arguments of every tool of the soak's plugin.
type toolArgs struct {
	Nonce string `json:"nonce,omitempty"`
	// Pad is text that an echo returns after the nonce, to make the call large.
	Pad string `json:"pad,omitempty"`
	// Deny makes the pre-execute hook deny the call.
	Deny bool `json:"deny,omitempty"`
	// Wait delays an echo's answer, unless the call is cancelled first.
	Wait time.Duration `json:"wait,omitempty"`
	// Via names the tool to which the actions "ask" and "tell" pass the call on.
	Via string `json:"via,omitempty"`
}

// pluginStatus is the answer of the action "status".
type pluginStatus struct {
	PID int `json:"pid"`
	// Revision is the number in the package's config, which shows whether a reload has taken effect.
	Revision int `json:"revision"`
	// Slow counts the echoes that have begun a wait of slowWait.
	Slow int64 `json:"slow"`
}

// slowWait is the value of Wait that makes an echo count as slow in the plugin's status.
const slowWait = 500 * time.Millisecond

// stamp returns the text that the post-execute hook appends to each successful result.
func stamp(nonce string) string { return " checked " + nonce }

var slowEchoes atomic.Int64

var actions = map[string]func(context.Context, toolArgs) (string, error){
	"echo": echoAction, "write": writeAction, "ask": relayAction, "tell": relayAction, "status": statusAction, "dump": dumpAction, "flood": floodAction, "hog": hogAction,
}

// main serves the package whose spec is appended to this program. A tool's name is its package's id, "_", and
// the name of an action.
func main() {
	spec, err := testplugin.OwnSpec()
	if err != nil {
		log.Fatalf("no spec is appended to this program: %v", err)
	}
	p := sdk.New(spec.ID, spec.Version)
	for _, tool := range spec.Tools {
		sdk.AddTool(p, tool, actions[strings.TrimPrefix(tool.Name, spec.ID+"_")])
	}
	if len(spec.Hooks) > 0 {
		p.OnPreExecute(preExecute)
		p.OnPostExecute(postExecute)
	}
	p.Serve()
}

func preExecute(_ context.Context, ev *sdk.PreExecute) error {
	var args toolArgs
	err := json.Unmarshal(ev.Call.Arguments, &args)
	if args.Deny {
		ev.Deny(args.Nonce)
	}
	return err
}

func postExecute(_ context.Context, ev *sdk.PostExecute) error {
	var args toolArgs
	err := json.Unmarshal(ev.Call.Arguments, &args)
	if !ev.Result.IsError {
		ev.Result.Content += stamp(args.Nonce)
	}
	return err
}

func echoAction(ctx context.Context, args toolArgs) (string, error) {
	if args.Wait == slowWait {
		slowEchoes.Add(1)
	}
	if args.Wait > 0 {
		select {
		case <-time.After(args.Wait):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return args.Nonce + args.Pad, nil
}

// writeAction adds a byte to the value that is stored under the nonce, whose length therefore says how often
// the write was applied.
func writeAction(ctx context.Context, args toolArgs) (string, error) {
	var old []byte
	for {
		err := sdk.StoreSwap(ctx, args.Nonce, old, append(bytes.Clone(old), '+'))
		if !errors.Is(err, sdk.ErrConflict) {
			return args.Nonce, err
		}
		old, err = sdk.StoreGet(ctx, args.Nonce)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
}

func relayAction(ctx context.Context, args toolArgs) (string, error) {
	res, err := sdk.CallTool(ctx, args.Via, args)
	if err != nil {
		return "", err
	}
	if res.IsError {
		return "", fmt.Errorf("%s: %s", res.ErrorKind, res.Content)
	}
	return res.Content, nil
}

func statusAction(ctx context.Context, _ toolArgs) (string, error) {
	s, err := sdk.Config[pluginStatus](ctx)
	if err != nil {
		return "", err
	}
	s.PID, s.Slow = os.Getpid(), slowEchoes.Load()
	text, err := json.Marshal(s)
	return string(text), err
}

// dumpAction lists the stored nonces, each as many times as its write was applied.
func dumpAction(ctx context.Context, _ toolArgs) (string, error) {
	var nonces strings.Builder
	for e, err := range sdk.StoreList(ctx, "") {
		if err != nil {
			return "", err
		}
		nonces.WriteString(strings.Repeat(e.Key+" ", len(e.Value)))
	}
	return nonces.String(), nil
}

// floodAction prints 4 MiB: short lines on standard error, and one long line on standard output.
func floodAction(context.Context, toolArgs) (string, error) {
	const total, chunk = 4 << 20, 64 << 10
	lines, endless := bytes.Repeat([]byte(strings.Repeat("~", 63)+"\n"), chunk/64), bytes.Repeat([]byte("~"), chunk)
	for range total / (2 * chunk) {
		if _, err := os.Stderr.Write(lines); err != nil {
			return "", err
		}
		if _, err := os.Stdout.Write(endless); err != nil {
			return "", err
		}
	}
	_, err := os.Stdout.WriteString("\n")
	return "", err
}

// hogAction uses far more memory than the soak allows it, but not so much that a broken limit harms the
// machine.
func hogAction(ctx context.Context, _ toolArgs) (string, error) {
	var held [][]byte
	for range 128 {
		held = append(held, bytes.Repeat([]byte{1}, 8<<20))
	}
	<-ctx.Done()
	return fmt.Sprint(len(held)), nil
}
