package delivery

import (
	"encoding/json"
	"errors"

	sigsjson "sigs.k8s.io/json"
)

// operation is what a cluster can be asked for. A sync from other sources than the spec's would go round the rules that
// the spec has passed, and a field that is not known here might change what a sync does.
type operation struct {
	Sync *struct {
		Prune bool `json:"prune,omitempty"`
		// Argo CD's own server repeats the spec's.
		Source  json.RawMessage `json:"source,omitempty"`
		Sources json.RawMessage `json:"sources,omitempty"`

		Revision     json.RawMessage `json:"revision,omitempty"`
		Revisions    json.RawMessage `json:"revisions,omitempty"`
		DryRun       json.RawMessage `json:"dryRun,omitempty"`
		Resources    json.RawMessage `json:"resources,omitempty"`
		SyncOptions  json.RawMessage `json:"syncOptions,omitempty"`
		SyncStrategy json.RawMessage `json:"syncStrategy,omitempty"`
	} `json:"sync"`
	Retry       json.RawMessage `json:"retry,omitempty"`
	InitiatedBy json.RawMessage `json:"initiatedBy,omitempty"`
	Info        json.RawMessage `json:"info,omitempty"`
}

// maxOperationBytes has room for a sync of some hundreds of chosen resources.
const maxOperationBytes = 32 << 10

// readSync returns the operation for the cluster, or why it cannot run just as it was asked for.
func readSync(app *application) (string, error) {
	var op operation
	unknown, err := sigsjson.UnmarshalStrict(app.Operation, &op)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return "", errors.New("a cluster cannot be asked for this operation: " + err.Error())
	}
	if op.Sync == nil {
		return "", errors.New("the operation has no sync")
	}
	var spec map[string]json.RawMessage
	_ = json.Unmarshal(app.Spec, &spec) // it has been rendered
	for field, asked := range map[string]json.RawMessage{"source": op.Sync.Source, "sources": op.Sync.Sources} {
		if asked != nil && string(asked) != string(spec[field]) { // decode encoded both alike
			return "", errors.New("it names other sources than the spec does, as a rollback would; change the spec instead")
		}
	}
	op.Sync.Source, op.Sync.Sources, op.InitiatedBy, op.Info = nil, nil, nil, nil
	text, _ := json.Marshal(op) // it came from JSON
	if len(text) > maxOperationBytes {
		return "", errors.New("the operation is over the limit of 32 KiB; choose fewer resources")
	}
	return string(text), nil
}
