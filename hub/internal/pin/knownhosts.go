package pin

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // the format hashes host names with it
	"encoding/base64"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

const errHostKey = fault("the server's host key is not the one in the hub's " + knownHostsName)

// hostKeys are the lines of a known_hosts file that concern one server. The knownhosts package reads only from disk.
type hostKeys []hostKey

type hostKey struct {
	marker string
	key    ssh.PublicKey
}

// knownKeys skips lines that it cannot read, as OpenSSH does.
func knownKeys(file, address string) (keys hostKeys) {
	host := strings.ToLower(knownhosts.Normalize(address))
	for line := range strings.Lines(strings.TrimPrefix(file, "\ufeff")) {
		fields := strings.Fields(line)
		length := 3 // the rest is a comment, which the parser allows only if it is short
		if strings.HasPrefix(strings.TrimSpace(line), "@") {
			length++
		}
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(fields[:min(len(fields), length)], " ")))
		if err == nil && (marker == "revoked" || namesHost(patterns, host)) {
			keys = append(keys, hostKey{marker, key})
		}
	}
	return keys
}

func namesHost(patterns []string, host string) (named bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchesHost(pattern, host) {
			if negated {
				return false
			}
			named = true
		}
	}
	return named
}

func matchesHost(pattern, host string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(host))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	pattern = strings.NewReplacer("[", `\[`, "]", `\]`).Replace(strings.ToLower(knownhosts.Normalize(pattern)))
	matched, _ := path.Match(pattern, host)
	return matched
}

func (keys hostKeys) has(marker string, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k hostKey) bool { return k.marker == marker && bytes.Equal(k.key.Marshal(), key.Marshal()) })
}

func (keys hostKeys) check(address string, peer net.Addr, key ssh.PublicKey) error {
	checker := ssh.CertChecker{
		IsHostAuthority: func(ca ssh.PublicKey, _ string) bool {
			return keys.has("cert-authority", ca) && !keys.has("revoked", ca)
		},
		IsRevoked: func(c *ssh.Certificate) bool { return keys.has("revoked", c.Key) },
	}
	if keys.has("revoked", key) || !keys.has("", key) && checker.CheckHostKey(address, peer, key) != nil {
		return errHostKey
	}
	return nil
}

// algorithms has a server with several keys show one that is known.
func (keys hostKeys) algorithms() (names []string) {
	for _, k := range keys {
		switch {
		case k.marker == "cert-authority":
			names = append(names, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
				ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
		case k.marker != "":
		case k.key.Type() == ssh.KeyAlgoRSA:
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA)
		default:
			names = append(names, k.key.Type())
		}
	}
	return names
}
