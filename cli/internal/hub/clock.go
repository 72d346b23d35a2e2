package hub

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Now is the time at the API server. By a workstation's own clock, a dead hub could look alive or a live one dead.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.clock.offset.Load())) }

// serverClock follows the Date header of responses.
type serverClock struct{ offset atomic.Int64 }

func (c *serverClock) observe(next http.RoundTripper) http.RoundTripper { return dateReader{next, c} }

type dateReader struct {
	next  http.RoundTripper
	clock *serverClock
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		d.clock.offset.Store(int64(time.Until(date)))
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport, to cancel requests and close connections.
func (d dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }
