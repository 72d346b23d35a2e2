package demo

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
)

func TestAFailedStepEndsTheScene(t *testing.T) {
	untrue := func() error { return errors.New("found otherwise") }
	for name, c := range map[string]struct {
		step func(*stage)
		want string
	}{
		"command": {func(s *stage) { s.run("false; true") }, "exit status 1"},
		"check":   {func(s *stage) { s.check("it holds", func() error { return nil }, untrue) }, "not true that it holds: found otherwise"},
		"await": {func(s *stage) {
			ctx, cancel := context.WithCancel(s.ctx)
			cancel()
			s.ctx = ctx
			s.await("it holds", untrue)
		}, "not true that it holds: found otherwise"},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			s := &stage{ctx: t.Context(), dir: t.TempDir(), out: &out}
			c.step(s)
			s.run("echo > later")
			s.check("later")
			s.await("later")
			if s.err == nil || !strings.Contains(s.err.Error(), c.want) {
				t.Errorf("error is %v, want %q", s.err, c.want)
			}
			if files, _ := os.ReadDir(s.dir); len(files) > 0 || strings.Contains(out.String(), "ok:") || strings.Contains(out.String(), "later") {
				t.Errorf("the scene went on, with files %v and output:\n%s", files, &out)
			}
		})
	}
}

func TestRunShowsTheCommandAndItsOutput(t *testing.T) {
	var out strings.Builder
	s := &stage{ctx: t.Context(), dir: t.TempDir(), out: &out}
	s.run("echo a >&2; printf b")
	if want := "\n$ echo a >&2; printf b\na\nb\n"; s.err != nil || out.String() != want {
		t.Errorf("got %q and %v, want %q", &out, s.err, want)
	}
}
