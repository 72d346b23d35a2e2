package pin

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/internal/render"
)

func TestGitRevisions(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	to := target{url: serve(t, repo.handler()).URL + "/orders"}
	to.fails(t, "main", "empty")

	first := repo.commit()
	repo.git("tag", "v1.2.0")
	repo.git("tag", "1.2")
	repo.git("tag", "both")
	repo.git("branch", "3.x")
	repo.git("branch", "deadbeef")
	repo.git("update-ref", "refs/pull/7/head", first)
	second := repo.commit()
	repo.git("tag", "--annotate", "--message=release", "v1.10.0")
	repo.git("branch", "both")
	third := repo.commit()
	repo.git("tag", "v1.11.0-rc.1")
	for revision, want := range map[string]string{
		"": third, "HEAD": third, "main": third, "refs/heads/main": third, "refs/pull/7/head": first, "pull/7/head": first,
		"v1.2.0": first, "1.2": first, "v1.10.0": second, "refs/tags/v1.10.0": second,
		"1.*": second, "*": second, "~1.2": first, ">=1.0.0-0": third, "3.x": first,
		"refs/tags/both": first, "refs/heads/both": second,
		strings.ToUpper(first): first, strings.ToUpper(first[:12]): first[:12], third[:7]: third[:7], "deadbeef": first,
	} {
		to.pins(t, revision, want)
	}
	to.fails(t, "both", "both a branch and a tag")
	to.fails(t, "gone", "no branch or tag")
	to.fails(t, "2.*", "no branch or tag")
	target{url: to.url + "-other"}.fails(t, "main", "404")
}

func TestGitOverHTTPS(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	commit := repo.commit()
	server, ca := serveTLS(t, withPassword("ci", repo.handler()))
	url := server.URL + "/orders"
	insecure := login("ci")
	insecure.insecure = true

	target{url: url, access: login("ci"), trust: ca}.pins(t, "main", commit)
	target{url: url, access: insecure}.pins(t, "main", commit)
	target{url: strings.Replace(url, "//", "//ci:"+password+"@", 1), trust: ca}.pins(t, "main", commit)
	target{url: url, access: login("ci")}.fails(t, "main", certificatesName)
	target{url: url, access: login("other"), trust: ca}.fails(t, "main", "401")
	target{url: url, trust: trust{certificates: map[string]string{"127.0.0.1": password}}}.fails(t, "main", "no PEM certificate")

	plain := serve(t, withPassword(tokenUser, repo.handler()))
	target{url: plain.URL + "/orders/", access: login("")}.pins(t, "main", commit)
	plain.Close()
	target{url: strings.Replace(plain.URL, "//", "//ci:"+password+"@", 1)}.fails(t, "main", "connection refused")
}

func TestClientCertificateAndBearerToken(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	commit, git := repo.commit(), repo.handler()
	server := unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) == 0 || r.Header.Get("Authorization") != "Bearer "+password {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		git.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	to := target{url: server.URL + "/orders", trust: trustIn(server)}
	to.bearerToken = password
	to.fails(t, "main", "403")
	certificate, key, err := cert.GenerateSelfSignedCertKey("hub", nil, nil)
	hubtest.Must(t, err)
	to.clientCert, to.clientKey = string(certificate), password
	to.fails(t, "main", "tlsClientCertKey")
	to.clientKey = string(key)
	to.pins(t, "main", commit)
}

func TestProxy(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	commit, git := repo.commit(), repo.handler()
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "git.invalid" || r.Header.Get("Proxy-Authorization") != basicAuth("hub", password) {
			http.Error(w, password, http.StatusProxyAuthRequired)
			return
		}
		git.ServeHTTP(w, r)
	}))
	through := func(user string) access {
		return access{proxy: strings.Replace(proxy.URL, "//", "//"+user+":"+password+"@", 1)}
	}
	target{url: "http://git.invalid/orders", access: through("hub")}.pins(t, "main", commit)
	target{url: "https://git.invalid/orders", access: through("other")}.fails(t, "main", "the proxy answered 407")
}

func TestRedirectsCarryNoCredentials(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	commit, git := repo.commit(), repo.handler()
	elsewhere, ca := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Referer() != "" {
			t.Errorf("another server got %v", r.Header)
		}
		git.ServeHTTP(w, r)
	}))
	plain := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the hub left HTTPS") }))
	const refs = "/orders/info/refs?service=git-upload-pack"
	routes := http.NewServeMux()
	routes.Handle("/orders/", git)
	for from, to := range map[string]string{"/renamed/": refs, "/moved/": elsewhere.URL + refs, "/plain/": plain.URL + refs, "/loop/": "/loop/"} {
		routes.Handle(from, http.RedirectHandler(to, http.StatusFound))
	}
	server, _ := serveTLS(t, withPassword("ci", routes))
	at := func(path string) target { return target{url: server.URL + path, access: login("ci"), trust: ca} }
	at("/renamed").pins(t, "main", commit)
	at("/moved").pins(t, "main", commit)
	at("/plain").fails(t, "main", "not HTTPS")
	at("/loop").fails(t, "main", "more than 5 times")
}

func TestBadAnswers(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	commit, git := repo.commit(), repo.handler()
	var flaky, limited atomic.Int32
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[1] {
		case "orders":
			if flaky.Add(1) > 1 {
				git.ServeHTTP(w, r)
				return
			}
			http.Error(w, password, http.StatusBadGateway)
		case "limited":
			limited.Add(1)
			http.Error(w, password, http.StatusTooManyRequests)
		case "endless":
			for block, err := make([]byte, 1<<20), error(nil); err == nil; {
				_, err = w.Write(block)
			}
		default:
			_, _ = fmt.Fprint(w, "0010"+password+"\n<html>")
		}
	}))
	target{url: server.URL + "/orders"}.pins(t, "main", commit)
	target{url: server.URL + "/login"}.fails(t, "main", "not a list of Git refs")
	target{url: server.URL + "/login", chart: "orders"}.fails(t, "1.*", "not a Helm index")
	target{url: server.URL + "/endless"}.fails(t, "main", "64 MiB")
	target{url: server.URL + "/limited"}.fails(t, "main", "429")
	if n := limited.Load(); n != 1 {
		t.Errorf("a server that asked for fewer requests got %d", n)
	}
}

func TestGitOverSSH(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	repo.commit()
	repo.git("tag", "--annotate", "--message=release", "v1.0.0")
	commit := repo.git("rev-parse", "HEAD")
	user, userKey := newSSHKey(t)
	host, _ := newSSHKey(t)
	stranger, strangerKey := newSSHKey(t)
	pemKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	hubtest.Must(t, err)
	second, err := ssh.ParsePrivateKey(pemKey)
	hubtest.Must(t, err)
	certificate := &ssh.Certificate{Key: host.PublicKey(), CertType: ssh.HostCert, ValidBefore: ssh.CertTimeInfinity, ValidPrincipals: []string{"127.0.0.1"}}
	hubtest.Must(t, certificate.SignCert(strings.NewReader(strings.Repeat("n", 64)), user))
	certified, err := ssh.NewCertSigner(certificate, host)
	hubtest.Must(t, err)

	address := repo.serveSSH(user.PublicKey(), host, second, certified)
	name := knownhosts.Normalize(address)
	line := func(hosts string, key ssh.Signer) string {
		return hosts + " " + string(ssh.MarshalAuthorizedKey(key.PublicKey()))
	}
	with := func(key, knownHosts string) target {
		return target{url: "ssh://git@" + address + "/orders", access: access{credentials: credentials{sshKey: key}}, trust: trust{knownHosts: knownHosts}}
	}
	for _, file := range []string{
		line(name, host), line(name, second), line(knownhosts.HashHostname(name), host), line("other,[127.0.0.?]:*", host), line("@cert-authority "+name, user),
		"\ufeff# From Windows.\r\nnot a key\r\n" + strings.TrimSpace(line(name, host)) + " a comment of some words\r\n",
	} {
		with(userKey, file).pins(t, "1.*", commit)
	}
	with(strings.ReplaceAll(userKey, "\n", "\r\n"), line(name, host)).pins(t, "HEAD", commit)
	with(userKey, line("127.0.0.1", host)).fails(t, "main", "has no key for this server")
	with(userKey, line("*,!"+name, host)).fails(t, "main", "has no key for this server")
	with(userKey, line(name, stranger)).fails(t, "main", string(errHostKey))
	with(userKey, line("@cert-authority "+name, stranger)).fails(t, "main", string(errHostKey))
	with(userKey, line(name, host)+line("@revoked *", host)).fails(t, "main", string(errHostKey))
	with(strangerKey, line(name, host)).fails(t, "main", "refused the sshPrivateKey")
	with(password, line(name, host)).fails(t, "main", "not a private key")
	with("", line(name, host)).fails(t, "main", "no Secret")

	to := with(userKey, "")
	to.insecure = true
	to.pins(t, "main", commit)
	to.url += "'; true '"
	to.fails(t, "main", "does not exist")
}

func TestGitHubApp(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	commit := repo.commit()
	key, err := rsa.GenerateKey(nil, 2048)
	hubtest.Must(t, err)
	pemKey, err := keyutil.MarshalPrivateKeyToPEM(key)
	hubtest.Must(t, err)
	var issued atomic.Int32
	routes := http.NewServeMux()
	routes.Handle("/orders/", withPassword(tokenUser, repo.handler()))
	routes.HandleFunc("POST /api/v3/app/installations/34/access_tokens", func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
		digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
		var claims struct {
			Iss string
			Exp int64
		}
		if json.Unmarshal(payload, &claims) != nil || claims.Iss != "12" || claims.Exp < time.Now().Unix() ||
			rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], signature) != nil {
			http.Error(w, password, http.StatusUnauthorized)
			return
		}
		issued.Add(1)
		w.WriteHeader(http.StatusCreated)
		_, _ = fmt.Fprintf(w, `{"token": %q, "expires_at": %q}`, password, time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	server, ca := serveTLS(t, routes)
	to := target{url: server.URL + "/orders", trust: ca}
	to.gitHubApp = gitHubApp{id: "12", installation: "34", key: string(pemKey), api: server.URL + "/api/v3/"}

	r, err := locate(render.Source{RepoURL: to.url}, to.access)
	hubtest.Must(t, err)
	c := &client{remote: r, trust: func() (trust, error) { return ca, nil }}
	for range 2 {
		if got := c.lookUp(t.Context(), []query{{}})[query{}]; got.pin != commit || issued.Load() != 1 {
			t.Fatalf("got %v with %d tokens, want %s with one", got, issued.Load(), commit)
		}
	}
	to.gitHubApp.id = "13"
	to.fails(t, "main", "GitHub App: the server answered 401")
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	repo := newGitRepo(t)
	repo.commit()
	local := filepath.Join(repo.root, "orders")
	unasked := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the hub asked for %s", r.URL) })).URL
	for url, why := range map[string]string{
		local: "reads only", "file://" + local: "reads only", "FILE://localhost" + local: "reads only", "../pin": "reads only",
		"https://ci:" + password + "@/": "reads only", "http://ci:" + password + "%zz@127.0.0.1": "reads only",
		unasked + "/team/../other": `".."`, unasked + "/team/%2e%2e/other": `".."`, unasked + "/team/..;/other": `".."`,
		unasked + "#.example.com/a": `"#"`, unasked + "?.example.com/a": `"?"`, unasked + "/" + strings.Repeat("a", maxURLBytes): "at most",
	} {
		target{url: url}.fails(t, "main", why)
		target{url: url, chart: "orders"}.fails(t, "1.*", why)
	}
	for _, c := range []struct {
		source render.Source
		want   remote
	}{
		{render.Source{RepoURL: "deploy@Git.invalid:shop/orders.git"},
			remote{protocol: gitSSH, scheme: "ssh", host: "git.invalid", path: "shop/orders.git", access: access{credentials: credentials{username: "deploy"}}}},
		{render.Source{RepoURL: "registry.invalid:5000/charts", Chart: "orders"},
			remote{protocol: helmOCI, scheme: "https", host: "registry.invalid:5000", path: "/charts/orders"}},
	} {
		if got, err := locate(c.source, access{}); got != c.want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", c.source.RepoURL, got, err, c.want)
		}
	}
}
