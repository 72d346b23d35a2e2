package demo

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/lab"
	"towline.io/towline/internal/toolcache"
)

const (
	// patience only bounds a failure, so it allows for a slow machine.
	patience = 4 * time.Minute
	interval = 250 * time.Millisecond

	bold, green, cyan = "1", "32", "36"
)

// stage is what a scene acts through. After a step fails the later ones do nothing, so a scene reads as a script.
type stage struct {
	ctx      context.Context
	dir      string
	env      []string
	clusters map[string]client.Client
	out      io.Writer
	color    bool
	err      error
	// app is the one that facts are about. Its workload and that one's namespace have the same name.
	app string
}

// A fact returns nil if it is true now, and otherwise says what it found.
type fact func() error

func newStage(ctx context.Context, dir string, out io.Writer) (*stage, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	kubectl, err := toolcache.Bin("kubectl")
	if err != nil {
		return nil, err
	}
	s := &stage{ctx: ctx, dir: dir, out: out, clusters: map[string]client.Client{}}
	// Nothing else is inherited: the user's own kubeconfig and Git settings must stay out of reach.
	s.env = []string{
		"PATH=" + strings.Join([]string{filepath.Dir(self), filepath.Dir(kubectl), os.Getenv("PATH")}, string(os.PathListSeparator)),
		"KUBECONFIG=hub.kubeconfig",
		"HOME=" + filepath.Join(dir, "state"),
	}
	if file, ok := out.(*os.File); ok {
		s.color = term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""
	}
	for _, name := range append([]string{hub}, spokes...) {
		config, err := lab.Config(dir, name)
		if err != nil {
			return nil, err
		}
		config.Timeout = time.Minute
		if s.clusters[name], err = client.New(config, client.Options{Scheme: lab.Scheme()}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *stage) print(style, text string) {
	if s.err != nil {
		return
	}
	if s.color && style != "" {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	_, s.err = fmt.Fprintf(s.out, "\n%s\n", text)
}

func (s *stage) heading(title string) { s.print(bold, "== "+title) }

func (s *stage) say(lines ...string) { s.print("", strings.Join(lines, "\n")) }

// place copies files into the lab's folder.
func (s *stage) place(files fs.FS) {
	if s.err == nil {
		s.err = os.CopyFS(s.dir, files)
	}
}

// run prints a shell command and runs that very text in the lab's folder. It must succeed.
func (s *stage) run(command string) {
	if s.print(cyan, "$ "+strings.ReplaceAll(command, "\n", "\n  ")); s.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	output := &lines{out: s.out}
	cmd := exec.CommandContext(ctx, "sh", "-ec", command)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, output, output
	// Killing the shell alone would leave what it started.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		s.err = fmt.Errorf("%s: %w", command, err)
	}
	if output.open {
		fmt.Fprintln(s.out)
	}
}

// lines notes whether output stopped in the middle of a line.
type lines struct {
	out  io.Writer
	open bool
}

func (l *lines) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.open = p[len(p)-1] != '\n'
	}
	return l.out.Write(p)
}

// check makes a claim that must be true already.
func (s *stage) check(claim string, facts ...fact) {
	if s.err != nil {
		return
	}
	if err := all(facts); err != nil {
		s.err = fmt.Errorf("it is not true that %s: %w", claim, err)
	}
	s.print(green, "ok: "+claim)
}

// await makes a claim that must come true.
func (s *stage) await(claim string, facts ...fact) {
	if s.err != nil {
		return
	}
	began := time.Now()
	for err := all(facts); err != nil; err = all(facts) {
		if s.ctx.Err() != nil || time.Since(began) > patience {
			s.err = fmt.Errorf("after %s it is not true that %s: %w", time.Since(began).Round(time.Second), claim, err)
			return
		}
		time.Sleep(interval)
	}
	s.print(green, fmt.Sprintf("ok: %s (waited %.1f s)", claim, time.Since(began).Seconds()))
}

func all(facts []fact) error {
	for _, holds := range facts {
		if err := holds(); err != nil {
			return err
		}
	}
	return nil
}
