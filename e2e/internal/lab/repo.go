package lab

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"time"
)

const repoReadme = "Commit here, and every cluster of the lab can fetch it from the URL in ../repo.url.\n"

// serveRepo makes the work tree and serves its commits, read-only, over smart HTTP.
func (s *supervisor) serveRepo(ctx context.Context) error {
	if err := s.initRepo(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	const root = "/repo.git"
	routes := http.NewServeMux()
	routes.Handle(root+"/", &cgi.Handler{
		Path: s.programs["git"],
		Args: []string{"http-backend"},
		Root: root,
		Env:  []string{"GIT_PROJECT_ROOT=" + s.dir.path("repo", ".git"), "GIT_HTTP_EXPORT_ALL=1"},
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { s.failed("the Git server", server.Serve(listener)) }()
	s.repoURL = "http://" + listener.Addr().String() + root
	return os.WriteFile(s.dir.path("repo.url"), []byte(s.repoURL+"\n"), 0o644)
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
