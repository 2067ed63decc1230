package wire

import (
	"net"
	"testing"

	"google.golang.org/protobuf/proto"
)

type request struct {
	Decoder
	id uint64
}

func (r request) Decode(m proto.Message) error {
	proto.Merge(m, &TCPData{Id: r.id})
	return nil
}

func TestOnlyItsOwnerUsesAConnection(t *testing.T) {
	owner, other := Pipe(nil, nil)
	defer owner.Close(nil)
	var table Tunnels
	opened, err := table.Open(owner, func() (net.Conn, error) {
		conn, _ := net.Pipe()
		return conn, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := table.Serve(t.Context(), other, "close", request{id: opened.GetId()}); CodeOf(err) != CodeNotFound {
		t.Errorf("another process got %v", err)
	}
	if _, err := table.Serve(t.Context(), owner, "close", request{id: opened.GetId()}); err != nil {
		t.Errorf("its owner got %v", err)
	}
}

func TestADialThatOutlastsTheTableIsClosed(t *testing.T) {
	var table Tunnels
	conn, peer := net.Pipe()
	_, err := table.Open(nil, func() (net.Conn, error) {
		table.Close()
		return conn, nil
	})
	if _, closed := peer.Write([]byte("x")); err == nil || closed == nil {
		t.Errorf("Open gave %v, and a write to the connection %v", err, closed)
	}
}
