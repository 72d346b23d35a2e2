package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// lockName is the file that lists what the lab made in its folder. Every process of a running lab shares one lock
// on it, so the lock is free exactly when the last of them is gone.
const lockName = ".towline-lab"

// folder is a lab's directory, as an absolute path.
type folder string

func newFolder(dir string) (folder, error) {
	if dir == "" {
		return "", errors.New("--dir is empty; name the lab's folder")
	}
	path, err := filepath.Abs(dir)
	return folder(path), err
}

func (f folder) path(parts ...string) string {
	return filepath.Join(string(f), filepath.Join(parts...))
}

// state is for files that are no part of the lab's interface.
func (f folder) state(parts ...string) string { return f.path("state", filepath.Join(parts...)) }
func (f folder) log(name string) string       { return f.path("logs", name+".log") }

// askPassSocket is the repo-server's. It is outside the folder, whose path may be too long for a socket.
func (f folder) askPassSocket() string {
	sum := sha256.Sum256([]byte(f))
	return filepath.Join(os.TempDir(), fmt.Sprintf("towline-%x.sock", sum[:8]))
}

// claim locks the folder, clears what an earlier lab left, and records the entries that this one will make.
func (f folder) claim(spokes []string) (*os.File, error) {
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(f.path(lockName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("a lab is running in %s; choose another --dir, or stop it with: towline-lab down --dir %[1]s", f)
	}
	if err == nil {
		err = f.reset(lock, spokes)
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

func (f folder) reset(lock *os.File, spokes []string) error {
	record, err := io.ReadAll(lock)
	if err != nil {
		return err
	}
	owned := map[string]bool{}
	for name := range strings.FieldsSeq(string(record)) {
		owned[name] = true
	}
	entries := []string{"pids", "logs", "state", "repo", "repo.url", "private.url", "private.passwords", "hub.kubeconfig",
		"argocd.address", "webhook.url"}
	for _, spoke := range spokes {
		entries = append(entries, spoke+".kubeconfig", spoke+".proxy")
	}
	for _, name := range entries {
		if _, err := os.Lstat(f.path(name)); err == nil && !owned[name] {
			return fmt.Errorf("%s is in the way and no lab made it; move it, or choose another --dir", f.path(name))
		}
	}

	// Going by the folder's entries keeps a damaged record from naming anything outside it.
	present, err := os.ReadDir(string(f))
	if err != nil {
		return err
	}
	for _, entry := range present {
		if owned[entry.Name()] {
			if err := os.RemoveAll(f.path(entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := lock.Truncate(0); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(lock, strings.Join(entries, "\n")); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(f.path("pids"), 0o755), os.Mkdir(f.path("logs"), 0o755), os.Mkdir(f.state(), 0o700))
}

// inUse reports whether any process of a lab is alive.
func (f folder) inUse() (bool, error) {
	lock, err := os.Open(f.path(lockName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer lock.Close()
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

// explain adds the end of a log to an error.
func (f folder) explain(err error, name string) error {
	const maxBytes, maxLines = 8 << 10, 15
	log, openErr := os.Open(f.log(name))
	if openErr != nil {
		return err
	}
	defer log.Close()
	_, _ = log.Seek(-maxBytes, io.SeekEnd) // fails on a shorter log, which is then read whole
	end, _ := io.ReadAll(log)
	if len(end) == 0 {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(end)), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	return fmt.Errorf("%w\n%s ends:\n  %s", err, log.Name(), strings.Join(lines, "\n  "))
}
