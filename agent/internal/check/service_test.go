package check

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// zone is a DNS server in memory. It maps a name to another, or to "" for the loopback address.
type zone map[string]string

func (z zone) resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go z.serve(server)
		return client, nil
	}}
}

func (z zone) serve(conn net.Conn) {
	defer conn.Close()
	var size uint16
	var message dnsmessage.Message
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil || message.Unpack(query) != nil {
		return
	}
	message.Response, message.Authoritative, message.Additionals = true, true, nil
	question := message.Questions[0]
	add := func(name dnsmessage.Name, body dnsmessage.ResourceBody) {
		header := dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET}
		message.Answers = append(message.Answers, dnsmessage.Resource{Header: header, Body: body})
	}
	name := question.Name
	alias, known := z[name.String()]
	if alias != "" {
		name = dnsmessage.MustNewName(alias)
		add(question.Name, &dnsmessage.CNAMEResource{CNAME: name})
	}
	if !known {
		message.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		add(name, &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}})
	}
	if answer, err := message.Pack(); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	}
}

func TestDirectConnections(t *testing.T) {
	dns := zone{
		apiService + ".":              apiService + ".edge.test.", // what the Pod's search list would find
		"orders.shop.svc.edge.test.":  "",
		"billing.shop.svc.edge.test.": "orders.other.svc.edge.test.",
		"missing.shop.svc.":           "",
	}
	for name, c := range map[string]struct {
		service string
		guarded bool
		passed  bool
		text    string
	}{
		"a Service, in any cluster domain":  {"orders", false, true, "answered 200"},
		"an ExternalName":                   {"billing", false, false, "type ExternalName"},
		"a name known outside of a cluster": {"missing", false, false, "DNS has no address for missing.shop.svc.edge.test."},
		"a local address":                   {"orders", true, false, "loopback"},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, reply(200, ""))
			dialer := newDirect(dns.resolver())
			if !c.guarded {
				dialer.Control = nil // the server is on loopback
			}
			port := server.Listener.Addr().(*net.TCPAddr).Port
			expect(t, reaching(dialer.dial).Run(t.Context(), "shop", get(c.service, int32(port), "", 0)), c.passed, c.text)
			if reached := len(server.requests()) > 0; reached != c.passed {
				t.Errorf("the server was reached: %t", reached)
			}
		})
	}
}

// Nothing is dialled here.
func TestWhichAddressesAreLocal(t *testing.T) {
	for address, local := range map[string]bool{
		"10.96.0.7:80": false, "[fd02::7]:80": false,
		"127.0.0.2:80": true, "[::1]:80": true, "0.0.0.0:80": true, "224.0.0.1:80": true,
		"169.254.7.7:80": true, "[::ffff:169.254.7.7]:80": true, "[fe80::7%eth0]:80": true,
	} {
		if err := refuseLocal("tcp", address, nil); (err != nil) != local {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestTheTunnelsAnswerIsNeverTheServices(t *testing.T) {
	gateway := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "orders.shop.svc:80" {
			reply(503, private)(w, r)
			return
		}
		if conn, buffer, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = http.ReadRequest(buffer.Reader)
			_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\n\r\n")
		}
	})
	runner := patient(Options{Tunnel: gateway.Listener.Addr().String()})
	expect(t, runner.Run(t.Context(), "shop", get("orders", 80, "", 503)), true, "answered 503")
	expect(t, runner.Run(t.Context(), "shop", get("billing", 80, "", 503)), false, "cannot connect")
}

// net/http reads the environment once, so it is set before any test.
func TestMain(m *testing.M) {
	os.Setenv("HTTP_PROXY", "http://proxy.invalid:3128")
	os.Setenv("NO_PROXY", "other.invalid") // or the machine's own might exempt Services
	m.Run()
}

func TestTheEnvironmentsProxyIsNotUsed(t *testing.T) {
	server := serve(t, reply(200, ""))
	result := reaching(server.dial).Run(t.Context(), "shop", get("orders", 80, "/healthz", 0))
	// A request for a proxy has the whole URL.
	if expect(t, result, true, "answered 200"); !strings.HasPrefix(server.requests()[0].RequestURI, "/") {
		t.Errorf("sent %s", server.requests()[0].RequestURI)
	}
}
