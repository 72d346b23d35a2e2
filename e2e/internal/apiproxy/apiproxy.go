// Package apiproxy stands in front of a Kubernetes API server, and on request spoils writes and expires watches.
// Its clients must use tokens, since a client certificate does not pass a proxy.
package apiproxy

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Proxy listens on loopback.
type Proxy struct {
	url     string
	forward *httputil.ReverseProxy
	log     *slog.Logger

	mu      sync.Mutex
	percent int
	dice    *rand.Rand
	watches map[*watch]struct{}
	// expired counts, by what they watched, the watches that were ended and have yet to be told why.
	expired map[string]int
}

// Start returns a proxy that forwards faithfully, and runs until ctx ends. It logs each fault.
func Start(ctx context.Context, server string, transport http.RoundTripper, serving tls.Certificate, log *slog.Logger) (*Proxy, error) {
	target, err := url.Parse(server)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	p := &Proxy{url: "https://" + listener.Addr().String(), log: log, watches: map[*watch]struct{}{}, expired: map[string]int{}}
	p.forward = &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:      transport,
		ModifyResponse: p.track,
		ErrorLog:       errorLog,
	}
	front := &http.Server{Handler: http.HandlerFunc(p.serve), ErrorLog: errorLog, TLSConfig: &tls.Config{Certificates: []tls.Certificate{serving}}}
	context.AfterFunc(ctx, func() { front.Close() })
	go func() { _ = front.ServeTLS(listener, "", "") }() // ends with ctx
	return p, nil
}

// URL takes the place of the API server's.
func (p *Proxy) URL() string { return p.url }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method != http.MethodGet:
		p.serveWrite(w, r)
	case isWatch(r) && p.hasExpired(r):
		p.log.Info("expired", "path", r.URL.Path)
		// As from the real server, it is an event in a watch that has opened.
		reply(w, http.StatusOK, map[string]any{"type": "ERROR", "object": failure(http.StatusGone, metav1.StatusReasonExpired)})
	default:
		p.forward.ServeHTTP(w, r)
	}
}

func failure(code int32, reason metav1.StatusReason) *metav1.Status {
	return &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: string(reason) + ", injected by the lab",
	}
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
