package check

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/exposure"
)

const (
	caSecret = "towline-ca"
	// Whatever renews itself does so with a fifth of its life left, so one with a tenth left has been missed.
	lateShare   = 10
	dialTimeout = 15 * time.Second
)

// address does as an agent does, up to the point where it would show its own certificate.
func (p *preflight) address(ctx context.Context) error {
	address := p.installed.flags["advertise-address"]
	for flag, kind := range map[string]exposure.Kind{"advertise-route": exposure.Route, "advertise-service": exposure.Service} {
		name := p.installed.flags[flag]
		if address != "" || name == "" {
			continue
		}
		object, err := p.hub.Dynamic.Resource(kind.Resource).Namespace(p.hub.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			err = errors.New("does not exist; run helm upgrade")
		case err != nil:
			return err
		default:
			address, err = kind.Read(object)
		}
		if err != nil {
			p.about(kind.Name, p.hub.Namespace, name)(fault, "address", "", "agents have no address to dial, since it %v", err)
			return nil
		}
	}
	cas, err := get[corev1.Secret](ctx, p.hub, secrets, p.hub.Namespace, caSecret)
	if err != nil {
		return err
	}
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(slices.Concat(cas.Data["server-ca.crt"], cas.Data["issuer-ca.crt"]))
	probe(ctx, p.about("", "", address), address, trusted)
	return nil
}

func probe(ctx context.Context, say note, address string, trusted *x509.CertPool) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		say(warning, "address", "", "it cannot be reached from this machine (%v), which matters only if clusters cannot reach it either", err)
		return
	}
	defer conn.Close()
	host, _, _ := net.SplitHostPort(address) // it has just been dialled
	err = tls.Client(conn, &tls.Config{ServerName: host, RootCAs: trusted, NextProtos: []string{"h2"}}).HandshakeContext(ctx)
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		say(fault, "address", "", "agents would refuse what answers there (%v); whatever is in front of the hub must pass TLS through", err)
	} else if err != nil {
		say(fault, "address", "", "it takes connections, but an agent's TLS handshake would fail (%v); check that it leads to a ready hub's port for agents", err)
	}
}

func (p *preflight) certificates(ctx context.Context) error {
	cas, err := get[corev1.Secret](ctx, p.hub, secrets, p.hub.Namespace, caSecret)
	if err != nil {
		return err
	}
	checkCertificates(p.about("Secret", p.hub.Namespace, caSecret), cas.Data, p.hub.Now())
	lifetime, err := time.ParseDuration(p.installed.flags["agent-cert-lifetime"])
	if err != nil {
		return fmt.Errorf("the hub's --agent-cert-lifetime: %w", err)
	}
	var clusters v1alpha1.FleetClusterList
	if err := p.hub.List(ctx, &clusters); err != nil {
		return err
	}
	if late := lateAgents(clusters.Items, lifetime, p.hub.Now()); len(late) > 0 {
		p.about("", "", "")(warning, "certificates", "", "the agent's certificate was last seen expired or nearly so; "+
			"the klusterlet renews it, if it can reach the hub's API server")
		p.Findings[len(p.Findings)-1].Clusters = late
	}
	return nil
}

func checkCertificates(say note, data map[string][]byte, now time.Time) {
	const own = "the hub should have replaced it; read its log"
	for _, held := range []struct {
		key, next string
		optional  bool
	}{{"client-ca.crt", own, false}, {"server-ca.crt", own, false}, {"serving.crt", "renew the Secret that servingCertSecret names", true}} {
		if held.optional && data[held.key] == nil {
			continue
		}
		certs, err := cert.ParseCertsPEM(data[held.key])
		if err != nil {
			say(fault, "certificates", held.key, "%v; restore the Secret from a backup", err)
			continue
		}
		if !held.optional {
			certs = certs[:1] // the one that signs; a retired one may lapse
		}
		for _, c := range certs {
			if end := c.NotAfter.UTC().Format(time.RFC3339); now.After(c.NotAfter) {
				say(fault, "certificates", held.key, "%q expired at %s; %s", c.Subject.CommonName, end, held.next)
			} else if c.NotAfter.Sub(now) < c.NotAfter.Sub(c.NotBefore)/lateShare {
				say(warning, "certificates", held.key, "%q expires at %s; %s", c.Subject.CommonName, end, held.next)
			}
		}
	}
}

func lateAgents(clusters []v1alpha1.FleetCluster, lifetime time.Duration, now time.Time) (late []string) {
	for _, c := range clusters {
		if end := c.Status.Agent.CertificateExpiry; enrolled(c) && !end.IsZero() && end.Sub(now) < lifetime/lateShare {
			late = append(late, c.Name)
		}
	}
	return late
}
