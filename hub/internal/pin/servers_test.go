package pin

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/internal/render"
)

// password is also what the servers answer with when they refuse, so one search finds a leak of either.
const password = "s3cret-text"

var gitEnv = []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_HTTP_EXPORT_ALL=1"}

// gitRepo is a repository called "orders" in the folder root, which real Git serves.
type gitRepo struct {
	t    *testing.T
	root string
}

func newGitRepo(t *testing.T) gitRepo {
	r := gitRepo{t, t.TempDir()}
	hubtest.Must(t, exec.Command("git", "init", "--initial-branch=main", filepath.Join(r.root, "orders")).Run())
	return r
}

func (r gitRepo) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = filepath.Join(r.root, "orders"), gitEnv
	output, err := cmd.Output()
	hubtest.Must(r.t, err)
	return strings.TrimSpace(string(output))
}

func (r gitRepo) commit() string {
	r.git("commit", "--allow-empty", "--message=change")
	return r.git("rev-parse", "HEAD")
}

func (r gitRepo) handler() http.Handler {
	git, err := exec.LookPath("git")
	hubtest.Must(r.t, err)
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: append([]string{"GIT_PROJECT_ROOT=" + r.root}, gitEnv...), Stderr: io.Discard}
}

func withPassword(user string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u != user || p != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, password, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func unstarted(t *testing.T, handler http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	s := unstarted(t, handler)
	s.Start()
	return s
}

func serveTLS(t *testing.T, handler http.Handler) (*httptest.Server, trust) {
	s := unstarted(t, handler)
	s.StartTLS()
	return s, trustIn(s)
}

func trustIn(s *httptest.Server) trust {
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	return trust{certificates: map[string]string{"127.0.0.1": ca}}
}

func newSSHKey(t *testing.T) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(nil)
	hubtest.Must(t, err)
	signer, signerErr := ssh.NewSignerFromKey(key)
	block, blockErr := ssh.MarshalPrivateKey(key, "")
	hubtest.Must(t, errors.Join(signerErr, blockErr))
	return signer, string(pem.EncodeToMemory(block))
}

func (r gitRepo) serveSSH(user ssh.PublicKey, hostKeys ...ssh.Signer) (address string) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(c ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if c.User() != "git" || ssh.FingerprintSHA256(key) != ssh.FingerprintSHA256(user) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	for _, key := range hostKeys {
		config.AddHostKey(key)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	hubtest.Must(r.t, err)
	r.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.uploadPack(conn, config)
		}
	}()
	return listener.Addr().String()
}

func (r gitRepo) uploadPack(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for opened := range channels {
		channel, requests, err := opened.Accept()
		if err != nil {
			return
		}
		request := <-requests
		_ = request.Reply(true, nil)
		if string(request.Payload[4:]) == "git-upload-pack '/orders'" {
			cmd := exec.Command("git", "upload-pack", filepath.Join(r.root, "orders"))
			cmd.Env, cmd.Stdin, cmd.Stdout = gitEnv, channel, channel
			_ = cmd.Run()
		}
		_ = channel.Close()
	}
}

// target is a repository and what the hub knows about it.
type target struct {
	url, chart string
	access
	trust
}

func (to target) resolve(t *testing.T, revision string) answer {
	t.Helper()
	r, err := locate(render.Source{RepoURL: to.url, Chart: to.chart}, to.access)
	if err != nil {
		return answer{err: err}
	}
	c, q := &client{remote: r, trust: func() (trust, error) { return to.trust, nil }}, query{to.chart, revision}
	return c.lookUp(t.Context(), []query{q})[q]
}

func (to target) pins(t *testing.T, revision, want string) {
	t.Helper()
	if got := to.resolve(t, revision); got != (answer{pin: want}) {
		t.Errorf("%q of %s: got %q, %v; want %q", revision, to.url, got.pin, got.err, want)
	}
}

func (to target) fails(t *testing.T, revision, why string) {
	t.Helper()
	got := to.resolve(t, revision)
	if got.pin != "" || got.err == nil || !strings.Contains(got.err.Error(), why) || strings.Contains(got.err.Error(), password) {
		t.Errorf("%q of %.100s: got %q, %v; want an error with %q and no secret", revision, to.url, got.pin, got.err, why)
	}
}

func login(user string) access {
	return access{credentials: credentials{username: user, password: password}}
}
