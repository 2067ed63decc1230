package inflight

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

// AwaitRoom waits until there is memory for the tool result res. While it waits, the bytes of res are moved to a
// spool, and the deadlines of ctx stand still. If AwaitRoom fails, those bytes are lost. The caller must not
// already hold memory for another result.
func (t *Ticket) AwaitRoom(ctx context.Context, res *sdk.Result) (*Room, error) {
	weight := weighResult(res)
	room := t.client.results.tryTake(weight)
	if room != nil {
		return room, nil
	}
	defer lifetime.Pause(ctx)()
	spool := t.client.pool.NewSpool()
	defer spool.Close()
	sizes, err := setAside(res, spool)
	// If the tool's result cannot be moved to the spool, it waits in memory. The tool has already run, so keeping
	// its result matters more than the limit on memory.
	if err != nil {
		spool.Close()
		return t.client.results.take(ctx, weight)
	}
	room, err = t.client.results.take(ctx, weight)
	if err != nil {
		return nil, err
	}
	if err := restore(res, spool.reader(), sizes); err != nil {
		room.Release()
		return nil, fmt.Errorf("read back a result that was set aside: %w", err)
	}
	return room, nil
}

// weighResult returns about the size of res as encoding/json writes it, which may be six times its size as
// text.
func weighResult(res *sdk.Result) int64 {
	weight := len(res.Content)
	for _, c := range []byte(res.Content) {
		if c < ' ' && c != '\n' && c != '\t' && c != '\r' || c == '<' || c == '>' || c == '&' {
			weight += len(`\u0000`) - 1
		}
	}
	for _, a := range res.Attachments {
		weight += len(a.Data) * 4 / 3
	}
	// A wrapped server's own form of the result is sent in place of the rest, and may hold more.
	return int64(max(weight, len(res.MCP)))
}

// setAside moves the bytes of res to w, and returns the sizes of the content and of each of its [parts]. If it
// fails, res is unchanged.
func setAside(res *sdk.Result, w io.Writer) (sizes []int, err error) {
	// LimitReader hides the reader's WriteTo method, which would copy the whole content at once.
	if _, err := io.Copy(w, io.LimitReader(strings.NewReader(res.Content), int64(len(res.Content)))); err != nil {
		return nil, err
	}
	sizes = append(sizes, len(res.Content))
	for _, part := range parts(res) {
		if _, err := w.Write(*part); err != nil {
			return nil, err
		}
		sizes = append(sizes, len(*part))
	}
	res.Content = ""
	for _, part := range parts(res) {
		*part = nil
	}
	return sizes, nil
}

// parts returns the fields of res that hold bytes: a wrapped server's own form of it, and each attachment's data.
func parts(res *sdk.Result) []*[]byte {
	all := []*[]byte{(*[]byte)(&res.MCP)}
	for i := range res.Attachments {
		all = append(all, &res.Attachments[i].Data)
	}
	return all
}

// restore reads back into res the bytes that setAside moved out of it.
func restore(res *sdk.Result, r io.Reader, sizes []int) error {
	var content strings.Builder
	content.Grow(sizes[0])
	if _, err := io.CopyN(&content, r, int64(sizes[0])); err != nil {
		return err
	}
	res.Content = content.String()
	for i, part := range parts(res) {
		if i == 0 && sizes[1] == 0 { // The result is not a wrapped server's.
			continue
		}
		*part = make([]byte, sizes[1+i])
		if _, err := io.ReadFull(r, *part); err != nil {
			return err
		}
	}
	return nil
}
