package check

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	pb "towline.io/towline/proto/towline/v1"
)

// private is text that a server sends and no result may hold.
const private = "s3cret"

// recorder is a server that remembers its requests.
type recorder struct {
	*httptest.Server
	mu   sync.Mutex
	seen []*http.Request
}

func record(t *testing.T, start func(http.Handler) *httptest.Server, handler http.HandlerFunc) *recorder {
	s := &recorder{}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, r)
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, handler http.HandlerFunc) *recorder {
	return record(t, httptest.NewServer, handler)
}

func (s *recorder) requests() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

func (s *recorder) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/"+private)
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// raw sends bytes that need not be HTTP, and closes the connection.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, text)
			conn.Close()
		}
	}
}

// patient returns a Runner that no slow machine makes time out.
func patient(opts Options) *Runner {
	r := New(opts)
	r.timeout, r.pause = time.Minute, time.Millisecond
	return r
}

func reaching(services dialFunc) *Runner {
	r := patient(Options{})
	r.services = services
	return r
}

func get(service string, port int32, path string, status int32) *pb.Check {
	return &pb.Check{Name: "ready", Kind: &pb.Check_Http{Http: &pb.HTTPCheck{Service: service, Port: port, Path: path, Status: status}}}
}

func expect(t *testing.T, got Result, passed bool, text string) {
	t.Helper()
	if got.Passed != passed || !strings.Contains(got.Message, text) {
		t.Errorf("got %+v, want Passed:%t and a message with %q", got, passed, text)
	}
	if strings.Contains(got.Message+got.Outcome, private) {
		t.Errorf("the result leaks: %+v", got)
	}
}

func TestResultHasStatusLatencyAndTheIDThatWasSent(t *testing.T) {
	server := serve(t, reply(200, private))
	runner, check := reaching(server.dial), get("orders", 8080, "/healthz?token="+private, 0)
	results := []Result{runner.Run(t.Context(), "shop", check), runner.Run(t.Context(), "shop", check)}
	for i, result := range results {
		sent := server.requests()[i]
		want := `^check "ready": GET orders:8080/healthz answered 200 \(\d+ms, request id ` + sent.Header.Get(requestIDHeader) + `\)$`
		if !result.Passed || !regexp.MustCompile(want).MatchString(result.Message) {
			t.Errorf("got %+v, want %s", result, want)
		}
		if got := sent.Method + " " + sent.Host + sent.RequestURI; got != "GET orders.shop.svc:8080/healthz?token="+private || !sent.Close {
			t.Errorf("sent %s, on a connection of its own: %t", got, sent.Close)
		}
	}
	if a, b := results[0], results[1]; a.Message == b.Message || a.Outcome != b.Outcome {
		t.Errorf("two runs must differ in their message alone: %+v", results)
	}
}

func TestOnlyAConnectionErrorIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		handler  http.HandlerFunc
		status   int32
		passed   bool
		text     string
		requests int
	}{
		"server error":      {reply(503, private), 0, false, "answered 503, want 200", 1},
		"too many requests": {reply(429, private), 0, false, "answered 429, want 200", 1},
		"redirect":          {reply(302, private), 0, false, "answered 302, want 200", 1},
		"expected redirect": {reply(302, private), 302, true, "answered 302", 1},
		"unexpected 200":    {reply(200, private), 401, false, "answered 200, want 401", 1},
		"status text":       {raw("HTTP/1.1 500 " + private + "\r\n\r\n"), 0, false, "answered 500, want 200", 1},
		"not HTTP":          {raw(private + "\r\n"), 0, false, "not valid HTTP", 1},
		"broken header":     {raw("HTTP/1.1 200 OK\r\n" + private + "\r\n\r\n"), 0, false, "not valid HTTP", 1},
		"huge header":       {raw("HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", maxHeaderBytes) + "\r\n\r\n"), 0, false, "not valid HTTP", 1},
		"closed":            {raw(""), 0, false, "closed without an answer", 3},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, c.handler)
			expect(t, reaching(server.dial).Run(t.Context(), "shop", get("orders", 80, "", c.status)), c.passed, c.text)
			if got := len(server.requests()); got != c.requests {
				t.Errorf("%d requests, want %d", got, c.requests)
			}
		})
	}
}

func TestARefusedConnectionIsTriedThreeTimes(t *testing.T) {
	server := serve(t, reply(200, ""))
	for refusals, text := range map[int32]string{2: "attempt 3, request id", 3: "cannot connect: connection refused"} {
		var dials atomic.Int32
		runner := reaching(func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials.Add(1) <= refusals {
				return nil, syscall.ECONNREFUSED
			}
			return server.dial(ctx, network, address)
		})
		expect(t, runner.Run(t.Context(), "shop", get("orders", 80, "", 0)), refusals < 3, text)
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	runner := reaching(serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }).dial)
	runner.timeout = 50 * time.Millisecond
	expect(t, runner.Run(t.Context(), "shop", get("orders", 80, "", 0)), false, "no answer within 50ms")
}

func TestAnEndlessBodyIsNotAwaited(t *testing.T) {
	runner := reaching(serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}).dial)
	expect(t, runner.Run(t.Context(), "shop", get("orders", 80, "", 0)), true, "answered 200")
}

func TestBadInputSendsNothing(t *testing.T) {
	runner := reaching(func(_ context.Context, _, address string) (net.Conn, error) {
		t.Errorf("dialled %s", address)
		return nil, syscall.ECONNREFUSED
	})
	refused := func(namespace string, check *pb.Check, text string) {
		t.Helper()
		expect(t, runner.Run(t.Context(), namespace, check), false, text)
	}
	for _, name := range []string{"a.b", "a.invalid.", "a/", "a@b", "a:1", "a#", "a?", "[a]", "A", "a\n", strings.Repeat("a", 64)} {
		refused("shop", get(name, 80, "", 0), "not a Service's name")
		refused(name, get("orders", 80, "", 0), "not a namespace's name")
	}
	for _, path := range []string{"healthz", "@other.invalid/", ".invalid/", "http://other.invalid/", "/?a b", "/\r\nHost:other", "/%zz"} {
		refused("shop", get("orders", 80, path, 0), "the path")
	}
	for _, port := range []int32{-1, 0, 65536} {
		refused("shop", get("orders", port, "", 0), "not a port")
	}
	refused("", get("orders", 80, "", 0), "spec.destination.namespace")
	refused("shop", &pb.Check{Name: "new"}, `check "new": this agent does not know its kind`)
}

func TestNoPathChangesTheHost(t *testing.T) {
	for path, want := range map[string]string{
		"":                  "/",
		"//other.invalid/a": "//other.invalid/a",
		"/@other.invalid":   "/@other.invalid",
		`/\other.invalid`:   "/%5Cother.invalid",
		"/../a%2Fb?c=d#e":   "/../a%2Fb?c=d",
	} {
		server := serve(t, reply(200, ""))
		runner := reaching(func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != "orders.shop.svc:80" {
				return nil, fmt.Errorf("dialled %s", address)
			}
			return server.dial(ctx, network, address)
		})
		expect(t, runner.Run(t.Context(), "shop", get("orders", 80, path, 0)), true, "answered 200")
		for _, sent := range server.requests() {
			if sent.RequestURI != want {
				t.Errorf("path %q was sent as %q, want %q", path, sent.RequestURI, want)
			}
		}
	}
}
