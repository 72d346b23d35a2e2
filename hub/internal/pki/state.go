package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// The Secret's keys, besides those of the two authorities.
const (
	keyProgress   = "rotation.json"
	keyCustomCert = "serving.crt"
	keyCustomKey  = "serving.key"
	keyIssuers    = "issuer-ca.crt"
)

// state is all that the Secret holds.
type state struct {
	// The CAs are separate so that nothing issued to a cluster can pass for the hub.
	client, server authority
	// custom is the administrator's serving certificate that is in use. It is a copy, so that a replica which starts
	// while the original is broken still has the last good one.
	custom *custom
	// issuers are the administrator's CAs that agents are told to trust.
	issuers []*x509.Certificate
	progress
}

// progress is where the changes of CA stand.
type progress struct {
	Phase phase `json:"phase,omitempty"`
	// Until is when the phase stops waiting for agents.
	Until time.Time `json:"until,omitzero"`
	// NewFrom, while retiring, divides agents' certificates by their expiry: one that ends sooner may be the old CA's.
	NewFrom time.Time `json:"newFrom,omitzero"`
	// AbsentUntil is when retiring stops waiting for those that are not connected.
	AbsentUntil time.Time `json:"absentUntil,omitzero"`
	// IssuerUntil is the same for the issuer that was announced last.
	IssuerUntil time.Time `json:"issuerUntil,omitzero"`
	// CertLifetime is the last that was configured. Certificates from before it changed may last until IssuedUntil.
	CertLifetime time.Duration `json:"certLifetime,omitempty"`
	IssuedUntil  time.Time     `json:"issuedUntil,omitzero"`
}

// snapshot is a state as it was read.
type snapshot struct {
	state
	data map[string][]byte
	// digest is how a replica says that it has loaded this.
	digest      string
	agentBundle []byte
}

func generate(now time.Time) (map[string][]byte, error) {
	var s state
	if err := s.addAuthorities(now); err != nil {
		return nil, err
	}
	return s.encode()
}

func (s *state) addAuthorities(now time.Time) error {
	var clientErr, serverErr error
	s.client, clientErr = s.client.withNew(clientCA, now)
	s.server, serverErr = s.server.withNew(serverCA, now)
	return errors.Join(clientErr, serverErr)
}

func parseSnapshot(data map[string][]byte) (*snapshot, error) {
	s, err := parseState(data)
	if err != nil {
		return nil, err
	}
	// The order does not follow which CA signs, so that no ManifestWork is rewritten when that changes.
	trusted := slices.Clone(s.server.certs)
	slices.SortStableFunc(trusted, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) })
	// The bundle travels to every cluster, so it is encoded afresh: a key pasted beside it must stay here.
	bundle := encodeCertificates(append(trusted, s.issuers...)...)

	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(data)) {
		hash.Write([]byte(key))
		hash.Write(data[key])
	}
	return &snapshot{state: s, data: data, digest: hex.EncodeToString(hash.Sum(nil)[:8]), agentBundle: bundle}, nil
}

func parseState(data map[string][]byte) (s state, err error) {
	if s.client, err = parseAuthority(data, clientCA); err != nil {
		return s, err
	}
	if s.server, err = parseAuthority(data, serverCA); err != nil {
		return s, err
	}
	if text, ok := data[keyCustomCert]; ok {
		if s.custom, err = parseCustom(text, data[keyCustomKey]); err != nil {
			return s, fmt.Errorf("%s and %s: %w", keyCustomCert, keyCustomKey, err)
		}
	}
	if text, ok := data[keyIssuers]; ok {
		if s.issuers, err = parseCertificates(text); err != nil {
			return s, fmt.Errorf("%s: %w", keyIssuers, err)
		}
	}
	if text, ok := data[keyProgress]; ok {
		if err := json.Unmarshal(withoutBOM(text), &s.progress); err != nil {
			return s, fmt.Errorf("%s: %w", keyProgress, err)
		}
	}
	return s, nil
}

func (s state) encode() (map[string][]byte, error) {
	data := map[string][]byte{}
	var keyErr, progressErr error
	if s.custom != nil {
		data[keyCustomCert] = encodeCertificates(s.custom.chain...)
		data[keyCustomKey], keyErr = encodeKey(s.custom.key)
	}
	if len(s.issuers) > 0 {
		data[keyIssuers] = encodeCertificates(s.issuers...)
	}
	data[keyProgress], progressErr = json.Marshal(s.progress)
	return data, errors.Join(keyErr, progressErr, s.client.encode(data, clientCA), s.server.encode(data, serverCA))
}
