// Package link is the agent's end of the stream to the hub.
package link

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"regexp"
	"time"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 4 * time.Second
	// For briefOutage after a good stream breaks, the backoff of a small fleet's agent stops at briefBackoff.
	briefOutage  = time.Minute
	briefBackoff = time.Second
	maxSpread    = time.Minute
	minPoll      = time.Second
)

var digits = regexp.MustCompile(`[0-9]+`)

// Cluster is what a link delivers to. It answers through the Outbox.
type Cluster interface {
	// Accept takes orders without waiting for them to be carried out.
	Accept(orders []*pb.Order)
	// Release lets go of every app and leaves it running, again without waiting. Each new stream may repeat it.
	Release()
}

// Client keeps one stream open to the hub.
type Client struct {
	// Hub is the hub's host:port.
	Hub string
	// CertDir holds tls.crt and tls.key. When they or CAFile change, a new stream takes over from the old one.
	CertDir string
	CAFile  string
	// Poll is how often those files are read: every second, unless it is longer.
	Poll    time.Duration
	Cluster Cluster
	Outbox  *Outbox
	Log     *slog.Logger
	// Image is the one that the hub gave this agent, by which the hub knows that an upgrade has arrived.
	Image string
	// Dial, if set, replaces gRPC's dialer.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Now, if set, replaces the clock by which certificates are judged. Nothing else on the link reads the time of day.
	Now func() time.Time
	// Settle and Supply, if set, take the hub's settings and its supplies. Neither may block.
	Settle func(*pb.ClusterSettings)
	Supply func(*pb.Supplies)
	// Configure, if set, takes the settings for Argo CD. It must not block.
	Configure func(*pb.ArgoCDSettings)
	// Want, if set, takes the hub's requests for whole Applications. It must not block.
	Want func(*pb.Wanted)
	// Answer, if set, returns the encoded answer to a question.
	Answer func(context.Context, *pb.Question) ([]byte, error)
	// Heard, if set, is called for every message from the hub. It must not block.
	Heard func()

	keys keyring
	// failures counts the streams since the last that was welcomed.
	failures                             int
	lastProblem, lastKeyErr, lastRefusal string
}

// Run dials and redials until the context ends.
func (c *Client) Run(ctx context.Context) {
	backoff := firstBackoff
	var last outage
	for {
		began := time.Now()
		welcome, err := c.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if welcome != nil {
			c.lastProblem = ""
		}
		// A hub that welcomes the agent and then drops it must not be redialled at full speed.
		if welcome != nil && time.Since(began) >= wire.HeartbeatInterval {
			backoff, last = firstBackoff, outage{time.Now(), spreadOf(welcome)}
		}
		c.warnOnce(&c.lastProblem, "no link to the hub; retrying", err)
		wait := backoff/2 + rand.N(backoff/2)
		// Whatever broke this stream may have broken thousands.
		if spread := spreadOf(welcome); spread > 0 && !errors.Is(err, errReopen) {
			wait = max(wait, rand.N(min(spread, maxSpread)))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		backoff = min(2*backoff, last.maxBackoff(time.Now()))
	}
}

func spreadOf(welcome *pb.Welcome) time.Duration {
	return time.Duration(welcome.GetReconnectSpreadMillis()) * time.Millisecond
}

// outage began when a good stream broke. spread is the time that its hub wanted for the whole fleet to come back.
type outage struct {
	began  time.Time
	spread time.Duration
}

func (o outage) maxBackoff(now time.Time) time.Duration {
	if now.Sub(o.began) >= briefOutage {
		return maxBackoff
	}
	return min(max(o.spread, briefBackoff), maxBackoff)
}

// attempt runs a stream, and those that take over from it, until one breaks. It returns the hub's last Welcome, if any.
func (c *Client) attempt(ctx context.Context) (welcome *pb.Welcome, err error) {
	err = c.keys.reload(c.CertDir, c.CAFile)
	choices := c.keys.choices(c.now())
	if len(choices) == 0 {
		return nil, err
	}
	c.warnOnce(&c.lastKeyErr, "keeping the last good credentials", err)
	// A refusal cannot always be told from an outage, so the new pair and the last good one take turns.
	id := choices[c.failures%len(choices)]
	c.failures++
	s, err := c.open(ctx, id)
	for s != nil {
		current := s
		if s, err = current.run(ctx); current.welcome != nil {
			welcome = current.welcome
		}
	}
	return welcome, err
}

func (c *Client) now() time.Time {
	if c.Now == nil {
		return time.Now()
	}
	return c.Now()
}

// warnOnce logs an error unless it differs from the last one only in numbers, such as ports and times.
func (c *Client) warnOnce(last *string, message string, err error) {
	kind := ""
	if err != nil {
		kind = digits.ReplaceAllString(err.Error(), "")
	}
	if kind != *last && err != nil {
		c.Log.Warn(message, "error", err)
	}
	*last = kind
}
