package pki

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"towline.io/towline/internal/wire"
)

// A phase is a step in replacing the two CAs.
type phase string

const (
	// steady has one CA of each kind.
	steady phase = ""
	// trusting has the new CAs trusted, and the old ones signing.
	trusting phase = "Trusting"
	// retiring has the new CAs signing, and the old ones trusted until no agent uses what they signed, or it has all expired.
	retiring phase = "Retiring"
)

// patience keeps one cluster from holding up the fleet. It gets back in when its ManifestWork is applied.
const patience = 24 * time.Hour

// world is what a step depends on, besides the state.
type world struct {
	now          time.Time
	certLifetime time.Duration
	forced       bool
	// lagging are the replicas that have not loaded the state.
	lagging []string
	// agents are those that are connected, or were a moment ago.
	agents []agent
	// absent are the others that are enrolled and not revoked.
	absent []agent
	// offer is the administrator's serving certificate. If there is none, refusal says why one that is wanted will not do.
	offer   *custom
	refusal error
}

type agent struct {
	cluster string
	trusts  []string
	// expiry is that of the certificate that opened its last stream.
	expiry time.Time
}

// step is the state that should follow, and an account of it for the administrator.
type step struct {
	state
	caStatus, servingStatus string
	// began is true if a change of CAs starts here, which answers a request for one.
	began bool
	// waiting is true if replicas or agents are expected to move things on soon.
	waiting bool
}

// advance takes at most one step for the CAs and one for the serving certificate. Each adds trust, uses it or
// withdraws it, and none is taken until every replica has loaded the one before.
func advance(s state, w world) (step, error) {
	next := step{state: s}
	if s.CertLifetime != w.certLifetime {
		next.IssuedUntil, next.CertLifetime = later(s.IssuedUntil, w.now.Add(s.CertLifetime)), w.certLifetime
	}
	if len(w.lagging) > 0 {
		next.waiting = true
		return next, nil
	}
	next.advanceServing(w)
	err := next.advanceCAs(w)
	return next, err
}

func (s *step) advanceCAs(w world) error {
	switch {
	case s.Phase == trusting && s.client.hasSuccessor() && s.server.hasSuccessor():
		// Nobody can connect under a CA that has expired, so nobody is worth waiting for.
		if behind := w.without(s.server.newest()); len(behind) > 0 && w.now.Before(s.Until) && w.now.Before(s.expiry()) {
			s.caStatus, s.waiting = "Trusting: "+waitingFor(behind, "trust the new CA", s.Until), true
			return nil
		}
		s.client, s.server = s.client.promoted(), s.server.promoted()
		// The tenth covers a certificate that is being signed at this moment, and clocks that differ.
		s.Phase, s.Until = retiring, later(s.IssuedUntil, w.now.Add(w.certLifetime+w.certLifetime/10))
		// One that the old CA signed in this very second passes for new. Its klusterlet is awake, and about to replace it.
		s.NewFrom, s.AbsentUntil = later(s.IssuedUntil, w.now.Add(w.certLifetime)).Truncate(time.Second), w.now.Add(patience)
	case s.Phase == retiring:
		if behind, until := s.notReissued(w); len(behind) > 0 {
			s.caStatus, s.waiting = "Retiring: "+waitingFor(behind, "connect with a new certificate", until), true
			return nil
		}
		s.client, s.server = s.client.alone(), s.server.alone()
		s.Phase, s.Until, s.NewFrom, s.AbsentUntil = steady, time.Time{}, time.Time{}, time.Time{}
	case w.forced, s.Phase == trusting, !w.now.Before(s.due()): // trusting with no successor was edited by hand
		s.Phase, s.Until, s.began = trusting, w.now.Add(patience), true
		s.caStatus = "Trusting: the new CAs are being handed out"
		return s.addAuthorities(w.now)
	}
	s.caStatus = "Steady: the next change is due at " + timestamp(s.due())
	if s.Phase == retiring {
		s.caStatus = "Retiring: the new CAs sign, and the old ones are trusted until " + timestamp(s.Until) + " at the latest"
	}
	return nil
}

// notReissued lists the clusters that may still depend on the old client CA, and says how long they are waited for.
// One that is absent for longer gets a new certificate when its klusterlet is back.
func (s state) notReissued(w world) (clusters []string, until time.Time) {
	wait := func(agents []agent, limit time.Time) {
		for _, a := range agents {
			if a.expiry.Before(s.NewFrom) && w.now.Before(limit) {
				clusters, until = append(clusters, a.cluster), later(until, limit)
			}
		}
	}
	wait(w.agents, s.Until)
	wait(w.absent, earlier(s.AbsentUntil, s.Until))
	return clusters, until
}

func (s *step) advanceServing(w world) {
	var needed []*x509.Certificate
	if s.custom != nil {
		needed = append(needed, s.custom.issuer())
	}
	if w.offer != nil {
		needed = slices.CompactFunc(append(needed, w.offer.issuer()), (*x509.Certificate).Equal)
	}
	switch {
	case w.refusal != nil:
		s.servingStatus = "Refused: " + w.refusal.Error()
		return
	case w.offer == nil:
		// The issuer goes a step later, when no replica serves its certificate.
		s.custom, s.issuers = nil, needed
		return
	case !slices.ContainsFunc(s.issuers, w.offer.issuer().Equal):
		s.issuers, s.IssuerUntil = needed, w.now.Add(patience)
		s.servingStatus = "Trusting: the issuer's CA is being handed out"
		return
	case w.offer.equal(s.custom):
		s.issuers = needed
	default:
		renewal := s.custom != nil && s.custom.issuer().Equal(w.offer.issuer())
		if behind := w.without(w.offer.issuer()); len(behind) > 0 && !renewal && w.now.Before(s.IssuerUntil) {
			s.servingStatus, s.waiting = "Trusting: "+waitingFor(behind, "trust the new CA", s.IssuerUntil), true
			return
		}
		s.custom = w.offer
	}
	s.servingStatus = "Serving: the certificate expires at " + timestamp(s.custom.expiry())
}

// due is when a fifth of either CA's life is left.
func (s state) due() time.Time {
	due := func(ca *x509.Certificate) time.Time { return ca.NotAfter.Add(-ca.NotAfter.Sub(ca.NotBefore) / 5) }
	return earlier(due(s.client.signer()), due(s.server.signer()))
}

func (s state) expiry() time.Time {
	return earlier(s.client.signer().NotAfter, s.server.signer().NotAfter)
}

// without lists the clusters that do not yet trust a CA.
func (w world) without(ca *x509.Certificate) []string {
	var clusters []string
	fingerprint := wire.Fingerprint(ca)
	for _, a := range w.agents {
		if !slices.Contains(a.trusts, fingerprint) {
			clusters = append(clusters, a.cluster)
		}
	}
	return clusters
}

func waitingFor(clusters []string, to string, until time.Time) string {
	who := "cluster " + slices.Min(clusters)
	if len(clusters) > 1 {
		who += fmt.Sprintf(" and %d more", len(clusters)-1)
	}
	return fmt.Sprintf("waiting for %s to %s, until %s at the latest", who, to, timestamp(until))
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
