package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"towline.io/towline/e2e/internal/process"
)

// SuperviseCommand is the subcommand under which this executable must call Supervise, with its one argument.
const SuperviseCommand = "supervise"

const supervisorName = "supervisor"

// event is a line of the supervisor's account of its start. The last has Ready or Error.
type event struct {
	Progress string
	Ready    bool
	Error    string
}

// Up starts a lab in the background and returns once every cluster is connected and fresh.
// If it fails, or ctx ends first, nothing is left running.
func Up(ctx context.Context, o Options, progress io.Writer) error {
	if err := o.Validate(); err != nil {
		return err
	}
	dir, err := newFolder(o.Dir)
	if err != nil {
		return err
	}
	o.Dir = string(dir)
	if o.OCMBin != "" {
		if o.OCMBin, err = filepath.Abs(o.OCMBin); err != nil {
			return err
		}
	}
	if _, err := findPrograms(o); err != nil {
		return err
	}
	supervisor, events, err := detach(dir, o)
	if err != nil {
		return err
	}
	defer events.Close()
	defer context.AfterFunc(ctx, func() { events.Close() })()

	if err = follow(dir, events, progress); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted; the lab is stopped")
	}
	err = errors.Join(err, Down(o.Dir))
	_ = supervisor.Wait() // only reaps it: the cause is in err
	return err
}

// detach starts the supervisor in a session of its own, holding the folder's lock.
func detach(dir folder, o Options) (*exec.Cmd, *os.File, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	options, err := json.Marshal(o)
	if err != nil {
		return nil, nil, err
	}
	lock, err := dir.claim(o.spokeNames())
	if err != nil {
		return nil, nil, err
	}
	defer lock.Close()
	log, err := os.OpenFile(dir.log(supervisorName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	events, report, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer report.Close()

	cmd := exec.Command(self, SuperviseCommand, string(options))
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{lock, report}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		events.Close()
		return nil, nil, err
	}
	if err := process.WritePid(dir.path("pids", supervisorName), cmd.Process.Pid); err != nil {
		events.Close()
		return nil, nil, errors.Join(err, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	}
	return cmd, events, nil
}

func follow(dir folder, events io.Reader, progress io.Writer) error {
	began := time.Now()
	for decoder := json.NewDecoder(events); ; {
		var e event
		if err := decoder.Decode(&e); err != nil {
			return dir.explain(errors.New("the supervisor died while starting the lab"), supervisorName)
		}
		if e.Error != "" {
			return errors.New(e.Error)
		}
		fmt.Fprintf(progress, "%5.1fs  %s\n", time.Since(began).Seconds(), e.Progress)
		if e.Ready {
			return nil
		}
	}
}

// Down stops the lab in a folder, if one is running, and returns once its last process is gone. The files stay.
func Down(path string) error {
	dir, err := newFolder(path)
	if err != nil {
		return err
	}
	if running, err := dir.inUse(); err != nil || !running {
		return errors.Join(err, tidy(dir))
	}
	text, err := os.ReadFile(dir.path("pids", supervisorName))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		return fmt.Errorf("a lab is running in %s, but pids/%s does not name it; if it is just starting, try again", dir, supervisorName)
	}
	// The supervisor reaps its children if it can. They are in its process group for when it cannot.
	if syscall.Kill(pid, syscall.SIGTERM) != nil || awaitExit(dir, 10*time.Second) != nil {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // fails if the group has just gone
		if err := awaitExit(dir, time.Minute); err != nil {
			return fmt.Errorf("some process still holds %s: %w", dir.path(lockName), err)
		}
	}
	return tidy(dir)
}

func awaitExit(dir folder, patience time.Duration) error {
	return wait.PollUntilContextTimeout(context.Background(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		running, err := dir.inUse()
		return !running, err
	})
}

// tidy removes a stopped lab's socket, and its pid files, which could come to name other processes.
func tidy(dir folder) error {
	if record, _ := os.ReadFile(dir.path(lockName)); len(record) == 0 {
		return nil // no lab has run here, so a folder of that name is someone else's
	}
	return errors.Join(os.RemoveAll(dir.path("pids")), os.RemoveAll(dir.askPassSocket()))
}
