package apiproxy

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// watch is the body of the server's answer to one.
type watch struct {
	io.ReadCloser
	proxy   *Proxy
	subject string
	expired atomic.Bool
}

// Expire ends every open watch, and answers the attempt to resume it with 410, so that its client must list again.
// Ending it first spares the proxy from finding the end of an event in each encoding.
func (p *Proxy) Expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for w := range p.watches {
		p.expired[w.subject]++
		w.expired.Store(true)
		w.ReadCloser.Close()
	}
	clear(p.watches)
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

func subject(r *http.Request) string {
	query := r.URL.Query()
	return strings.Join([]string{r.URL.Path, query.Get("labelSelector"), query.Get("fieldSelector")}, "\n")
}

// hasExpired is false for a watch that starts afresh, which is all that the error would have led to.
func (p *Proxy) hasExpired(r *http.Request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expired[subject(r)] == 0 {
		return false
	}
	p.expired[subject(r)]--
	query := r.URL.Query()
	return query.Get("resourceVersion") != "" && query.Get("sendInitialEvents") != "true"
}

func (p *Proxy) track(response *http.Response) error {
	if isWatch(response.Request) {
		w := &watch{ReadCloser: response.Body, proxy: p, subject: subject(response.Request)}
		response.Body = w
		p.mu.Lock()
		defer p.mu.Unlock()
		p.watches[w] = struct{}{}
	}
	return nil
}

func (w *watch) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if err != nil && w.expired.Load() {
		err = io.EOF
	}
	return n, err
}

func (w *watch) Close() error {
	w.proxy.mu.Lock()
	delete(w.proxy.watches, w)
	w.proxy.mu.Unlock()
	return w.ReadCloser.Close()
}
