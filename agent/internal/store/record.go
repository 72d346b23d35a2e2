// Package store keeps the agent's orders on the spoke, one ConfigMap for each app, so that it needs no hub to enforce them.
package store

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/command"
	"towline.io/towline/agent/internal/trial"
)

const (
	label     = "towline.io/record"
	format    = "1"
	formatKey = "format"
	recordKey = "record"
)

// Record is all that the agent must remember about an app.
type Record struct {
	// App is the FleetApplication's namespace/name.
	App  string     `json:"app"`
	Held admit.Held `json:"held"`
	// Desired is nil in a tombstone.
	Desired *Application `json:"desired,omitempty"`
	// Previous is the last Application that the API server had accepted when Desired arrived.
	Previous *Application `json:"previous,omitempty"`
	// Rejected says that Previous still runs, because the API server would not have its successor.
	Rejected bool `json:"rejected,omitempty"`
	// Waiting says that Desired's name belongs to another, which keeps it even if its Application is deleted.
	Waiting bool `json:"waiting,omitempty"`
	// Name is that of the Application that a tombstone removes, if it is known.
	Name string `json:"name,omitempty"`
	// Remains is what ran before a tombstone that cascades, until Argo CD is sure to delete its workloads.
	Remains *Application `json:"remains,omitempty"`
	// GoneAt is when a tombstone's Application was found gone.
	GoneAt time.Time `json:"goneAt,omitzero"`
	// Command outlasts orders, and the Application.
	Command command.Entry `json:"command,omitzero"`

	// The rest is about the held order, and starts afresh with the next.
	Trial   trial.Trial `json:"trial,omitzero"`
	Preempt bool        `json:"preempt,omitempty"`
	// Synced says that the order has had its one sync.
	Synced  bool    `json:"synced,omitempty"`
	Checked Checked `json:"checked,omitzero"`
}

// Checked is the result of an app's checks. The zero value is none yet.
type Checked struct {
	Passed bool `json:"passed,omitempty"`
	// Outcome is the same for two runs that fail alike.
	Outcome string `json:"outcome,omitempty"`
	Message string `json:"message,omitempty"`
}

// Application is a rendered Argo CD Application.
type Application struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Spec is text, so that a record can hold even one that is not JSON.
	Spec   string `json:"spec"`
	Digest string `json:"digest"`
	Adopt  bool   `json:"adopt,omitempty"`
	// Checks are in their wire form, which keeps a kind that only a later agent knows.
	Checks [][]byte `json:"checks,omitempty"`
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// name is readable, and its hash keeps a-b/c apart from a/b-c.
func name(app string) string {
	readable := notInName.ReplaceAllString(strings.ToLower(app), "-")
	sum := sha256.Sum256([]byte(app))
	return fmt.Sprintf("towline-app-%.128s-%x", readable, sum[:8])
}

func encode(record Record) (*corev1.ConfigMap, error) {
	data, err := json.Marshal(record)
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: name(record.App), Labels: map[string]string{label: "app"}},
		Data:       map[string]string{formatKey: format, recordKey: string(data)},
	}, err
}

func decode(cm *corev1.ConfigMap) (Record, error) {
	var record Record
	if cm.Data[formatKey] != format {
		return record, fmt.Errorf("its format is %q, and this agent reads %q", cm.Data[formatKey], format)
	}
	if err := json.Unmarshal([]byte(cm.Data[recordKey]), &record); err != nil {
		return record, err
	}
	if name(record.App) != cm.Name || record.Held.Epoch == "" || record.Held.Removed != (record.Desired == nil) {
		return record, errors.New("it is incomplete, or belongs to another app")
	}
	return record, nil
}
