package tunnel

import (
	"net"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

type request struct {
	Request
	id uint64
}

func (r request) Decode(m proto.Message) error {
	proto.Merge(m, &wire.TCPData{Id: r.id})
	return nil
}

func TestOnlyItsOwnerUsesAConnection(t *testing.T) {
	owner, other := wire.Pipe(nil, nil)
	defer owner.Close(nil)
	var table Table
	opened, err := table.Open(owner, func() (net.Conn, error) {
		conn, _ := net.Pipe()
		return conn, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := table.Serve(t.Context(), other, "close", request{id: opened.GetId()}); wire.CodeOf(err) != wire.CodeNotFound {
		t.Errorf("another process got %v", err)
	}
	if _, err := table.Serve(t.Context(), owner, "close", request{id: opened.GetId()}); err != nil {
		t.Errorf("its owner got %v", err)
	}
}

func TestADialThatOutlastsTheTableIsClosed(t *testing.T) {
	var table Table
	conn, peer := net.Pipe()
	_, err := table.Open(nil, func() (net.Conn, error) {
		table.Close()
		return conn, nil
	})
	if _, closed := peer.Write([]byte("x")); err == nil || closed == nil {
		t.Errorf("Open gave %v, and a write to the connection %v", err, closed)
	}
}
