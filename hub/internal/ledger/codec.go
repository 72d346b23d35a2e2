package ledger

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
)

const (
	// format 1 is gzipped JSON of payload.
	format = 1
	// maxPayloadBytes is 1 MiB once in base64.
	maxPayloadBytes = 768 << 10
	maxDecodedBytes = 32 << 20
)

// ErrTooLarge means that a ledger does not fit in one object.
var ErrTooLarge = errors.New("the ledger is too large")

type payload struct {
	*Ledger
	Groups []group `json:"groups"`
	// Waves has the rollout's wave, from 1, for each cluster of Groups in turn; 0 is none. Outside has the rest.
	Waves   []byte         `json:"waves,omitempty"`
	Outside map[string]int `json:"outside,omitempty"`
	// Chosen is 1 for each cluster of Groups, in turn, that the command is for.
	Chosen []byte `json:"chosen,omitempty"`
}

// group is the clusters that have the same assignment, which is most of them.
type group struct {
	*Assignment
	Clusters []string `json:"clusters"`
}

// Encode returns a ledger as it is stored.
func Encode(l *Ledger) (v1alpha1.FleetRolloutSpec, error) {
	p := payload{Ledger: l, Groups: groupMembers(l.Members)}
	p.packWaves()
	p.packChosen()
	plain := mustJSON(p)
	if err := checkExpansion(plain); err != nil {
		return v1alpha1.FleetRolloutSpec{}, fmt.Errorf("%w: %w; have the template name the labels that it needs, or split the app", ErrTooLarge, err)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(plain)
	if err := errors.Join(err, w.Close()); err != nil {
		return v1alpha1.FleetRolloutSpec{}, err
	}
	if packed.Len() > maxPayloadBytes {
		return v1alpha1.FleetRolloutSpec{}, fmt.Errorf(
			"%w: %d KiB compressed for %d clusters, and the limit is %d KiB; have the template name the labels that it needs, or split the app",
			ErrTooLarge, packed.Len()>>10, len(l.Members), maxPayloadBytes>>10)
	}
	kind, subject := Subject(l.App)
	return v1alpha1.FleetRolloutSpec{
		Application: v1alpha1.ApplicationRef{Kind: kind, Namespace: subject.Namespace, Name: subject.Name},
		HeldRemoval: l.Held,
		Sequence:    l.Sequence,
		Clusters:    int32(len(l.Members)),
		Format:      format,
		Payload:     packed.Bytes(),
	}, nil
}

func groupMembers(members map[string]*Assignment) []group {
	var groups []group
	byPointer, byValue := map[*Assignment]int{}, map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		a := members[name]
		i, ok := byPointer[a]
		if !ok {
			value := string(mustJSON(a))
			if i, ok = byValue[value]; !ok {
				i, groups = len(groups), append(groups, group{Assignment: a})
				byValue[value] = i
			}
			byPointer[a] = i
		}
		groups[i].Clusters = append(groups[i].Clusters, name)
	}
	return groups
}

// Decode reads a stored ledger.
func Decode(spec v1alpha1.FleetRolloutSpec) (*Ledger, error) {
	if spec.Format != format {
		return nil, fmt.Errorf("it has format %d and this hub reads format %d; upgrade the hub", spec.Format, format)
	}
	r, err := gzip.NewReader(bytes.NewReader(spec.Payload))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxDecodedBytes+1)) // to the end, where the checksum is
	if err := errors.Join(err, checkExpansion(plain)); err != nil {
		return nil, err
	}
	l := &Ledger{App: appOf(spec), Held: spec.HeldRemoval, Members: map[string]*Assignment{}}
	p := payload{Ledger: l}
	if err := json.Unmarshal(plain, &p); err != nil {
		return nil, err
	}
	if l.Epoch == "" || slices.Contains(l.Revisions, nil) {
		return nil, errors.New("it has no epoch, or an empty revision")
	}
	held := make(map[int64]bool, len(l.Revisions))
	for _, r := range l.Revisions {
		held[r.Number] = true
	}
	for _, g := range p.Groups {
		if g.Assignment == nil || !g.Leaving() && !held[g.Revision] {
			return nil, errors.New("it assigns a revision that it does not hold")
		}
		for _, name := range g.Clusters {
			l.Members[name] = g.Assignment
		}
	}
	for _, number := range []int64{l.Source, l.Target, l.Stable} {
		if number != 0 && l.Revision(number) == nil {
			return nil, errors.New("it names a revision that it does not hold")
		}
	}
	p.unpackWaves()
	p.unpackChosen()
	if err := l.Rollout.checkWaves(); err != nil {
		return nil, err
	}
	return l, nil
}

func appOf(spec v1alpha1.FleetRolloutSpec) types.NamespacedName {
	return Key(spec.Application.Kind, types.NamespacedName{Namespace: spec.Application.Namespace, Name: spec.Application.Name})
}
