package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/e2e/internal/lab"
)

// scratch runs labs that last only as long as one command.
type scratch struct {
	// dir is a folder to make and keep. If it is empty, the labs run in a temporary one.
	dir      string
	progress io.Writer
}

// addFlag shadows the root's --dir, whose default may hold commits that somebody wants.
func (s *scratch) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.dir, "dir", "", "a new folder in which to keep the lab's files (default: a temporary one)")
}

// use makes the folder and calls work. A temporary folder is removed, unless its logs explain a failure.
func (s *scratch) use(ctx context.Context, work func() error) error {
	log.SetLogger(logr.Discard())
	temporary := s.dir == ""
	if err := s.makeFolder(); err != nil {
		return err
	}
	err := work()
	if err != nil && ctx.Err() == nil {
		if logs := filepath.Join(s.dir, "logs"); exists(logs) {
			return errors.Join(fmt.Errorf("%w\nthe lab's logs are in %s", err, logs), os.RemoveAll(filepath.Join(s.dir, "state")))
		}
	} else if err != nil {
		err = errors.New("interrupted; the lab is stopped")
	}
	if temporary {
		err = errors.Join(err, os.RemoveAll(s.dir))
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// makeFolder insists on a new one, so that cleaning up cannot stop somebody else's lab.
func (s *scratch) makeFolder() (err error) {
	if s.dir == "" {
		s.dir, err = os.MkdirTemp("", "towline-lab-")
	} else if err = os.Mkdir(s.dir, 0o755); errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s exists; give --dir a new folder, or leave it out", s.dir)
	}
	if err != nil {
		return err
	}
	s.dir, err = filepath.Abs(s.dir)
	return err
}

// withLab starts a lab, calls work with its folder, and stops it.
func (s *scratch) withLab(ctx context.Context, o lab.Options, work func(dir string) error) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// SIGKILL and a closed standard output run no deferred call, so the lab is stopped by a process that waits for a pipe to close.
	guard := exec.Command("sh", "-c", `read -r _; exec "$0" down --dir "$1"`, self, s.dir)
	guard.Stderr, guard.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	tether, err := guard.StdinPipe()
	if err != nil {
		return err
	}
	if err := guard.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tether.Close(), guard.Wait()) }()

	o.Dir = s.dir
	if err := lab.Up(ctx, o, s.progress); err != nil {
		return err
	}
	return work(s.dir)
}
