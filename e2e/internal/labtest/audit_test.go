package labtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestOnlyAnUnexpectedRefusalOfTheHubFailsARun(t *testing.T) {
	l := &Lab{Dir: t.TempDir()}
	event := func(at time.Time, user string, code int, message string) string {
		return fmt.Sprintf(`{"requestReceivedTimestamp":%q,"user":{"username":%q},"responseStatus":{"code":%d,"message":%q}}`+"\n",
			at.Format(time.RFC3339Nano), user, code, message)
	}
	end := l.ExpectForbidden()
	during := time.Now()
	end()
	later := during.Add(time.Hour)
	log := event(during, HubUser, 403, "expected") + event(later, "team", 403, "another user") + event(later, HubUser, 409, "conflict") +
		event(later, HubUser, 403, "unable to create new content in namespace x because it is being terminated") +
		strings.Repeat(event(later, HubUser, 403, "cannot list routes"), 2)
	if err := os.Mkdir(filepath.Join(l.Dir, "logs"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(l.Dir, "logs", "hub-audit.log"), []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, listed, _ := strings.Cut(fmt.Sprint(l.checkHubRights()), "\n"); listed != "cannot list routes" {
		t.Errorf("the run fails with %q, want only the Routes", listed)
	}
}
