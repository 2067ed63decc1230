package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func mcpEcho(ctx context.Context, l *lab) (echo, error) {
	program, err := l.build(ctx, "mcpecho")
	if err != nil {
		return nil, err
	}
	session, err := connectMCP(ctx, exec.Command(program))
	if err != nil {
		return nil, err
	}
	l.onClose(session.Close)
	return sessionEcho(session), nil
}

func connectMCP(ctx context.Context, server *exec.Cmd) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "v1.0.0"}, nil)
	return client.Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
}

func sessionEcho(session *mcp.ClientSession) echo {
	return func(ctx context.Context, m message) (got string, _ error) {
		res, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "echo", Arguments: m.arguments})
		if err != nil {
			return "", err
		}
		for _, content := range res.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				got += text.Text
			}
		}
		return got, nil
	}
}

func stockEcho(ctx context.Context, l *lab) (echo, error) {
	program, err := l.build(ctx, "stockecho")
	if err != nil {
		return nil, err
	}
	client, err := startStock(program, nil)
	if err != nil {
		return nil, err
	}
	l.onClose(client.Close)
	return client.echo, nil
}

// rawEcho is the fastest possible echo between processes: the bare text over a unix socket. It serves one
// caller at a time.
func rawEcho(ctx context.Context, l *lab) (echo, error) {
	program, err := l.build(ctx, "rawecho")
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(l.scratch, "raw")})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	server := exec.Command(program, listener.Addr().String())
	if err := errors.Join(listener.SetDeadline(time.Now().Add(time.Minute)), server.Start()); err != nil {
		return nil, err
	}
	l.onClose(server.Wait)
	conn, err := listener.Accept()
	if err != nil {
		return nil, err
	}
	l.onClose(conn.Close)
	return func(_ context.Context, m message) (string, error) {
		buffer := []byte(m.text)
		if _, err := conn.Write(buffer); err != nil {
			return "", err
		}
		clear(buffer)
		_, err := io.ReadFull(conn, buffer)
		return string(buffer), err
	}, nil
}

// syncedEcho is the least that a call with effects could cost: it syncs a record of the call to disk, and then
// makes a read-only call.
func syncedEcho(ctx context.Context, l *lab) (echo, error) {
	log, err := os.CreateTemp(l.scratch, "")
	if err != nil {
		return nil, err
	}
	l.onClose(log.Close)
	call, err := pluginEcho("echo")(ctx, l)
	return func(ctx context.Context, m message) (string, error) {
		_, err := log.Write(m.arguments)
		if err := errors.Join(err, log.Sync()); err != nil {
			return "", err
		}
		return call(ctx, m)
	}, err
}
