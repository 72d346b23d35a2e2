package sim

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"towline.io/towline/agent/internal/link"
	pb "towline.io/towline/proto/towline/v1"
)

// receipts is a log of everything that the hub sends, needed or not. Each line is "NANOSECONDS CLUSTER order APP" or
// "NANOSECONDS CLUSTER supply NAME". An order's time is that at which the answer to it was written to the socket.
type receipts struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// keepReceipts writes in the background until ctx ends, so that a fleet's answers do not wait for a disk.
func keepReceipts(ctx context.Context, out io.Writer) *receipts {
	r := &receipts{out: bufio.NewWriterSize(out, 1<<20)}
	go wait.UntilWithContext(ctx, func(context.Context) {
		r.mu.Lock()
		defer r.mu.Unlock()
		_ = r.out.Flush() // whoever waits for a line finds it missing
	}, 100*time.Millisecond)
	return r
}

func (r *receipts) add(cluster, kind, name string) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(r.out, now.UnixNano(), cluster, kind, name)
}

// witness records what one client is sent.
func (r *receipts) witness(cluster string, client *link.Client) {
	w := &witness{Cluster: client.Cluster, receipts: r, name: cluster}
	dial, supply := client.Dial, client.Supply
	client.Cluster = w
	client.Supply = func(supplies *pb.Supplies) {
		for _, s := range supplies.GetSupplies() {
			r.add(cluster, "supply", s.GetName())
		}
		supply(supplies)
	}
	client.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return witnessed{conn, w}, nil
	}
}

type witness struct {
	link.Cluster
	receipts *receipts
	name     string

	mu         sync.Mutex
	unanswered []string
}

// Accept implements link.Cluster.
func (w *witness) Accept(orders []*pb.Order) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Cluster.Accept(orders)
	for _, order := range orders {
		w.unanswered = append(w.unanswered, order.GetApp())
	}
}

type witnessed struct {
	net.Conn
	witness *witness
}

// Write takes the first bytes after an order for its answer. TLS hides whether they are a heartbeat that fell between.
func (c witnessed) Write(p []byte) (int, error) {
	w := c.witness
	w.mu.Lock()
	answered := w.unanswered
	w.unanswered = nil
	w.mu.Unlock()
	n, err := c.Conn.Write(p)
	for _, app := range answered {
		w.receipts.add(w.name, "order", app)
	}
	return n, err
}
