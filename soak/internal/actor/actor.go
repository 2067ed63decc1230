// Package actor plays every package of the soak. A tool's name is its package's id, "_", and an action.
package actor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

// Args are the arguments of every tool.
type Args struct {
	Nonce string `json:"nonce,omitempty"`
	// Pad is echoed after the nonce.
	Pad string `json:"pad,omitempty"`
	// Deny has the pre-execute hook deny the call.
	Deny bool `json:"deny,omitempty"`
	// Wait delays an echo, unless it is cancelled.
	Wait time.Duration `json:"wait,omitempty"`
	// Via names the tool to which "ask" and "tell" pass the call on.
	Via string `json:"via,omitempty"`
}

// Status is the answer of the action "status".
type Status struct {
	PID int `json:"pid"`
	// Revision is that of the package's config.
	Revision int `json:"revision"`
	// Slow counts the echoes that have begun a wait of [Slow].
	Slow int64 `json:"slow"`
}

// Slow is a wait that shows in the [Status].
const Slow = 500 * time.Millisecond

// Stamp is what the post-execute hook appends to a success.
func Stamp(nonce string) string { return " checked " + nonce }

var slow atomic.Int64

var actions = map[string]func(context.Context, Args) (string, error){
	"echo": echo, "write": write, "ask": relay, "tell": relay, "status": status, "dump": dump, "flood": flood, "hog": hog,
}

// Serve is the main function of the package that spec describes.
func Serve(spec testplugin.Spec) {
	p := sdk.New(spec.ID, spec.Version)
	for _, tool := range spec.Tools {
		sdk.AddTool(p, tool, actions[strings.TrimPrefix(tool.Name, spec.ID+"_")])
	}
	if len(spec.Hooks) > 0 {
		p.OnPreExecute(before)
		p.OnPostExecute(after)
	}
	p.Serve()
}

func before(_ context.Context, ev *sdk.PreExecute) error {
	var args Args
	err := json.Unmarshal(ev.Call.Arguments, &args)
	if args.Deny {
		ev.Deny(args.Nonce)
	}
	return err
}

func after(_ context.Context, ev *sdk.PostExecute) error {
	var args Args
	err := json.Unmarshal(ev.Call.Arguments, &args)
	if !ev.Result.IsError {
		ev.Result.Content += Stamp(args.Nonce)
	}
	return err
}

func echo(ctx context.Context, args Args) (string, error) {
	if args.Wait == Slow {
		slow.Add(1)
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

// write adds a byte to the nonce's value, whose length therefore says how often the write was applied.
func write(ctx context.Context, args Args) (string, error) {
	var old []byte
	for {
		err := sdk.StoreSwap(ctx, args.Nonce, old, append(bytes.Clone(old), '+'))
		if !errors.Is(err, sdk.ErrConflict) {
			return args.Nonce, err
		}
		if old, err = sdk.StoreGet(ctx, args.Nonce); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
}

func relay(ctx context.Context, args Args) (string, error) {
	res, err := sdk.CallTool(ctx, args.Via, args)
	if err != nil {
		return "", err
	}
	if res.IsError {
		return "", fmt.Errorf("%s: %s", res.ErrorKind, res.Content)
	}
	return res.Content, nil
}

func status(ctx context.Context, _ Args) (string, error) {
	s, err := sdk.Config[Status](ctx)
	if err != nil {
		return "", err
	}
	s.PID, s.Slow = os.Getpid(), slow.Load()
	text, err := json.Marshal(s)
	return string(text), err
}

// dump answers with a nonce for each time that a write was applied.
func dump(ctx context.Context, _ Args) (string, error) {
	var nonces strings.Builder
	for e, err := range sdk.StoreList(ctx, "") {
		if err != nil {
			return "", err
		}
		nonces.WriteString(strings.Repeat(e.Key+" ", len(e.Value)))
	}
	return nonces.String(), nil
}

// flood prints short lines on one stream, and one endless line on the other.
func flood(context.Context, Args) (string, error) {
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

// hog uses far more memory than the soak allows it, but not so much that a broken limit harms the machine.
func hog(ctx context.Context, _ Args) (string, error) {
	var held [][]byte
	for range 128 {
		held = append(held, bytes.Repeat([]byte{1}, 8<<20))
	}
	<-ctx.Done()
	return fmt.Sprint(len(held)), nil
}
