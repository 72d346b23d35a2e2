package dashboard

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"towline.io/towline/cli/internal/hub"
)

//go:embed assets
var embedded embed.FS

// Options say what to show, and where.
type Options struct {
	// Port is on 127.0.0.1. Zero picks a free one.
	Port uint16
	// Namespace has the apps to show. With AllNamespaces it is for a user who may not list them all.
	Namespace     string
	AllNamespaces bool
}

// Serve runs the dashboard until ctx ends. It calls ready with the page's address, which is a secret.
func Serve(ctx context.Context, c *hub.Client, options Options, ready func(address string) error) error {
	f, err := newFleet(ctx, c, options)
	if err != nil {
		return err
	}
	token := rand.Text()
	routes, err := f.routes("/" + token)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", options.Port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port, or leave it out for a free one", err)
	}
	defer listener.Close()
	if err := ready(fmt.Sprintf("http://%s/%s/", listener.Addr(), token)); err != nil {
		return err
	}

	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	following.Go(func() { f.run(ctx) })

	server := &http.Server{Handler: guard(token, routes), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (f *fleet) routes(root string) (http.Handler, error) {
	assets, err := fs.Sub(embedded, "assets")
	if err != nil {
		return nil, err
	}
	const app = "/api/apps/{namespace}/{name}"
	mux := http.NewServeMux()
	mux.Handle("GET "+root+"/", http.StripPrefix(root, http.FileServerFS(assets)))
	mux.HandleFunc("GET "+root+"/api/events", f.stream)
	mux.Handle("GET "+root+"/api/clusters/{name}", endpoint(f.cluster))
	mux.Handle("POST "+root+app+"/clusters", endpoint(f.appClusters))
	mux.Handle("POST "+root+app+"/why/{cluster}", endpoint(f.why))
	mux.Handle("POST "+root+app+"/drift", endpoint(f.drift))
	mux.Handle("POST "+root+"/api/actions", endpoint(f.action))
	return mux, nil
}
