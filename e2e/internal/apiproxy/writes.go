package apiproxy

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var fates = []*metav1.Status{
	failure(http.StatusInternalServerError, metav1.StatusReasonInternalError),
	failure(http.StatusConflict, metav1.StatusReasonConflict),
	failure(http.StatusGatewayTimeout, metav1.StatusReasonTimeout),
}

// Spoil has that share of writes fail, conflict, or succeed but time out. A seed always picks the same places in the
// order of writes.
func (p *Proxy) Spoil(percent int, seed uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.percent, p.dice = percent, rand.New(rand.NewPCG(seed, 0))
}

// fate returns nil for a write that is left alone.
func (p *Proxy) fate() *metav1.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.percent == 0 || p.dice.IntN(100) >= p.percent {
		return nil
	}
	return fates[p.dice.IntN(len(fates))]
}

func (p *Proxy) serveWrite(w http.ResponseWriter, r *http.Request) {
	fate := p.fate()
	if fate == nil {
		p.forward.ServeHTTP(w, r)
		return
	}
	if fate.Reason == metav1.StatusReasonTimeout {
		p.forward.ServeHTTP(httptest.NewRecorder(), r)
	}
	p.log.Info("spoiled", "reason", fate.Reason, "method", r.Method, "path", r.URL.Path)
	reply(w, int(fate.Code), fate)
}
