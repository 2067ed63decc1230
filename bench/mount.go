package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/hashicorp/go-plugin"
)

// mountTime compares frockhost with unmodified go-plugin on the time from nothing running to the answer of a
// first call.
var mountTime = row{
	name: "mountTime", unit: "µs", target: atMost(0.6),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		file, err := l.lock(ctx, "", "echo")
		if err != nil {
			return nil, nil, err
		}
		peer, err := secureStock(ctx, l)
		return startTime(openHost(file)), startTime(peer), err
	},
}

// openHost returns an opener that opens a host and makes one call. Its time includes opening the database,
// which the peer does not have.
func openHost(file string) opener {
	return func(ctx context.Context) (io.Closer, error) {
		h, r, err := open(ctx, file, nil)
		if err != nil {
			return nil, err
		}
		if err := small.through(toolEcho(r, "echo"))(ctx); err != nil {
			return nil, errors.Join(err, h.Close())
		}
		return h, nil
	}
}

func secureStock(ctx context.Context, l *lab) (opener, error) {
	program, err := l.build(ctx, "stockecho")
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(program)
	sum := sha256.Sum256(content)
	return func(ctx context.Context) (io.Closer, error) {
		client, err := startStock(program, &plugin.SecureConfig{Checksum: sum[:], Hash: sha256.New()})
		if err != nil {
			return nil, err
		}
		if err := small.through(client.echo)(ctx); err != nil {
			return nil, errors.Join(err, client.Close())
		}
		return client, nil
	}, err
}
