package lab

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"

	"towline.io/towline/e2e/internal/process"
)

// keepFenced keeps a part of the hub's Argo CD running behind a proxy that refuses and logs every request. Go sends none
// for loopback through a proxy. Without it, a generator with no api would ask its public default, and a cluster Secret's
// placeholder would be looked up in DNS.
func (s *supervisor) keepFenced(c process.Command) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	err = s.standIn("fence", func(_ context.Context, log logr.Logger) error {
		refuse := func(w http.ResponseWriter, r *http.Request) {
			log.Info("Refused", "process", c.Name, "host", r.Host)
			http.Error(w, "the lab's hub reaches only loopback", http.StatusForbidden)
		}
		return (&http.Server{Handler: http.HandlerFunc(refuse), ReadHeaderTimeout: time.Minute}).Serve(listener)
	})
	if err != nil {
		return err
	}
	proxy := "http://" + listener.Addr().String()
	c.Env = append(c.Env, "HTTP_PROXY="+proxy, "HTTPS_PROXY="+proxy)
	return s.keep(c)
}
