package link

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"
)

// bulkBytes is more than HTTP/2's own frames come to, which prove nothing of the hub above its transport.
const bulkBytes = 1 << 10

// watched reports that a large message is arriving. One order or AppProject cannot be split, and can take longer than
// wire.StaleAfter on a slow link.
type watched struct {
	credentials.TransportCredentials
	arriving func()
}

func (w watched) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := w.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, err
	}
	return watchedConn{conn, w.arriving}, info, nil
}

func (w watched) Clone() credentials.TransportCredentials {
	return watched{w.TransportCredentials.Clone(), w.arriving}
}

type watchedConn struct {
	net.Conn
	arriving func()
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n >= bulkBytes {
		c.arriving()
	}
	return n, err
}
