package inflight

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

// AwaitRoom returns once res has room. While it waits, the bytes of res are in a spool, and the deadlines
// of ctx stand still. After an error they are lost. The caller must not already hold room for a result.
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
	if err != nil { // the tool has run, so its result is worth more than the bound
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

// weighResult returns about the size of res as encoding/json writes it, which may be six times its own.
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
	return int64(weight)
}

// setAside moves the bytes of res to w, and returns the sizes of the content and of each attachment. After
// an error res is whole.
func setAside(res *sdk.Result, w io.Writer) (sizes []int, err error) {
	// Hiding WriteTo keeps the content from being copied whole.
	if _, err := io.Copy(w, io.LimitReader(strings.NewReader(res.Content), int64(len(res.Content)))); err != nil {
		return nil, err
	}
	sizes = append(sizes, len(res.Content))
	for _, a := range res.Attachments {
		if _, err := w.Write(a.Data); err != nil {
			return nil, err
		}
		sizes = append(sizes, len(a.Data))
	}
	res.Content = ""
	for i := range res.Attachments {
		res.Attachments[i].Data = nil
	}
	return sizes, nil
}

// restore undoes setAside.
func restore(res *sdk.Result, r io.Reader, sizes []int) error {
	var content strings.Builder
	content.Grow(sizes[0])
	if _, err := io.CopyN(&content, r, int64(sizes[0])); err != nil {
		return err
	}
	res.Content = content.String()
	for i, size := range sizes[1:] {
		res.Attachments[i].Data = make([]byte, size)
		if _, err := io.ReadFull(r, res.Attachments[i].Data); err != nil {
			return err
		}
	}
	return nil
}
