package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Scrape returns the /metrics of a process, such as "hub-1" or "agent-spoke-1", of the lab in dir.
func Scrape(ctx context.Context, dir, process string) (string, error) {
	pid, err := os.ReadFile(filepath.Join(dir, "pids", process))
	if err != nil {
		return "", err
	}
	args, err := os.ReadFile(filepath.Join("/proc", strings.TrimSpace(string(pid)), "cmdline"))
	if err != nil {
		return "", err
	}
	flag := "--health-address="
	if strings.HasPrefix(process, "hub") {
		flag = "--metrics-address="
	}
	at := strings.LastIndex(string(args), flag)
	if at < 0 {
		return "", fmt.Errorf("%s has no %s", process, flag)
	}
	address, _, _ := strings.Cut(string(args[at+len(flag):]), "\x00")
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %s: %s", process, response.Status, text)
	}
	return string(text), err
}
