package check

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"towline.io/towline/agent/internal/proxy"
)

// apiService exists in every cluster, so its full name gives away the cluster's domain.
const apiService = "kubernetes.default.svc"

// direct dials Services. It asks DNS about them, which takes no right over a team's namespace.
type direct net.Dialer

func newDirect(resolver *net.Resolver) direct {
	return direct{Resolver: resolver, Control: refuseLocal}
}

// dial takes SERVICE.NAMESPACE.svc:PORT.
func (d direct) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	api, err := d.Resolver.LookupCNAME(ctx, apiService)
	if err != nil {
		return nil, err
	}
	domain, ok := strings.CutPrefix(strings.ToLower(api), apiService)
	if !ok {
		return nil, fmt.Errorf("the cluster's domain is unknown, since its DNS makes %s an alias of %s", apiService, api)
	}
	// The name ends in a dot. Otherwise that of a missing Service would be tried in the node's search domains.
	name := host + domain
	canonical, err := d.Resolver.LookupCNAME(ctx, name)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(canonical, name) {
		return nil, forbidden("the Service is an alias (type ExternalName), which a check does not follow")
	}
	dialer := net.Dialer(d)
	return dialer.DialContext(ctx, network, net.JoinHostPort(name, port))
}

// refuseLocal keeps a check from the agent's own Pod, and from link-local servers such as a cloud's metadata service.
// It sees the address that is dialled, so a name that changes after it was looked up gains nothing here.
func refuseLocal(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsGlobalUnicast() {
		return forbidden("the Service's name leads to a loopback, link-local or other special address, which a check does not dial")
	}
	return nil
}

// tunnel leaves it to the proxy to look a Service up, and to refuse it.
func tunnel(via string) dialFunc {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		return proxy.Through(ctx, via, address)
	}
}
