package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const repoReadme = "Commit here, and every cluster of the lab can fetch it from the URL in ../repo.url.\n"

// serveRepo makes the work tree and serves its commits, read-only, over smart HTTP: to anyone at one URL, and
// for a password at another.
func (s *supervisor) serveRepo(ctx context.Context) error {
	if err := s.initRepo(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	const root, private = "/repo.git", "/private/repo.git"
	passwords := s.dir.path("private.passwords")
	routes := http.NewServeMux()
	routes.Handle(root+"/", s.gitHandler(root))
	routes.Handle(private+"/", requirePassword(passwords, s.gitHandler(private)))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { s.failed("the Git server", server.Serve(listener)) }()
	origin := "http://" + listener.Addr().String()
	s.repoURL = origin + root
	return errors.Join(
		os.WriteFile(s.dir.path("repo.url"), []byte(s.repoURL+"\n"), 0o644),
		os.WriteFile(s.dir.path("private.url"), []byte(origin+private+"\n"), 0o644),
		os.WriteFile(passwords, []byte(rand.Text()+"\n"), 0o600),
	)
}

func (s *supervisor) gitHandler(root string) http.Handler {
	return &cgi.Handler{
		Path: s.programs["git"],
		Args: []string{"http-backend"},
		Root: root,
		Env:  []string{"GIT_PROJECT_ROOT=" + s.dir.path("repo", ".git"), "GIT_HTTP_EXPORT_ALL=1"},
	}
}

// requirePassword admits any user with one of the words that a file holds at the time of the request.
func requirePassword(file string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := os.ReadFile(file)
		_, password, _ := r.BasicAuth()
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case !slices.Contains(strings.Fields(strings.TrimPrefix(string(text), "\ufeff")), password):
			w.Header().Set("WWW-Authenticate", `Basic realm="Towline lab"`)
			http.Error(w, "a password is required", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *supervisor) initRepo(ctx context.Context) error {
	if err := os.Mkdir(s.dir.path("repo"), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(s.dir.path("repo", "README.md"), []byte(repoReadme), 0o644); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"config", "user.name", "Towline lab"},
		{"config", "user.email", "lab@towline.invalid"},
		{"config", "commit.gpgsign", "false"},
		{"add", "README.md"},
		{"commit", "--message=Start the repository"},
	} {
		git := exec.CommandContext(ctx, s.programs["git"], args...)
		git.Dir, git.Env = s.dir.path("repo"), s.processes.Env
		if output, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w\n%s", args[0], err, output)
		}
	}
	return nil
}
