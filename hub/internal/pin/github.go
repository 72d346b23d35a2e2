package pin

import (
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/client-go/util/keyutil"
)

// gitHubApp is an installation of a GitHub App. api is empty for github.com.
type gitHubApp struct{ id, installation, key, api string }

type installationToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// installationToken returns a password for Git, and keeps it for most of the hour that it lasts.
func (c *client) installationToken(ctx context.Context, trusted trust) (string, error) {
	if time.Until(c.token.ExpiresAt) > 5*time.Minute {
		return c.token.Token, nil
	}
	app := c.gitHubApp
	api, err := url.Parse(cmp.Or(app.api, "https://api.github.com"))
	if err != nil || api.Host == "" {
		return "", fault("githubAppEnterpriseBaseUrl is not a URL")
	}
	if _, err := strconv.ParseUint(app.installation, 10, 64); err != nil || app.id == "" {
		return "", fault("the Secret needs githubAppID, and a number in githubAppInstallationID")
	}
	assertion, err := app.assertion(time.Now())
	if err != nil {
		return "", err
	}
	s := &site{access: c.access, scheme: api.Scheme, host: api.Host, authorization: "Bearer " + assertion, trust: trusted}
	body, err := s.fetch(ctx, http.MethodPost, strings.TrimSuffix(api.Path, "/")+"/app/installations/"+app.installation+"/access_tokens", "")
	if err != nil {
		return "", err
	}
	var token installationToken
	if json.Unmarshal(body, &token) != nil || token.Token == "" {
		return "", fault("the server's answer has no token")
	}
	c.token = token
	return token.Token, nil
}

// assertion is the JWT by which the App proves itself. It is dated back, in case GitHub's clock is behind.
func (a gitHubApp) assertion(now time.Time) (string, error) {
	parsed, _ := keyutil.ParsePrivateKeyPEM([]byte(a.key))
	key, ok := parsed.(*rsa.PrivateKey)
	if !ok {
		return "", fault("githubAppPrivateKey is not an RSA key in PEM")
	}
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: a.id, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).SignedString(key)
}
