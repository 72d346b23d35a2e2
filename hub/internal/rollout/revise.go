package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/render"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const (
	historyKept = 10
	// restorableKept is lower, since each keeps its template in the ledger.
	restorableKept = 5
	sourcesShown   = 4
	maxSourceBytes = 256
)

// revise makes a new target if the spec was edited, a source has moved, or an operator asks for an earlier revision.
func (p *planner) revise() {
	l, content := p.Ledger, ledger.ContentOf(p.in.App, p.in.Resolve != nil)
	source := l.Revision(l.Source)
	switch edited := source == nil || !source.Equal(content); {
	case edited:
		p.pin(content)
	case !p.moved(source):
	case p.busy():
		p.unsettled = condition.Cause{Reason: reasonQueued, Message: "a newer commit waits for this rollout to end"}
	default:
		p.pin(content)
	}
	p.undo()
}

// busy reports whether a rollout is in flight, going well, and still as the spec describes it.
func (p *planner) busy() bool {
	r := p.Ledger.Rollout
	return p.waves != nil && r.InFlight() && r.Phase != v1alpha1.PhaseStalled && r.Spec == specID(p.in.App.Spec.Rollout)
}

// pin resolves every source that a cluster needs, all at one time, and makes the result the target.
func (p *planner) pin(content ledger.Content) {
	l := p.Ledger
	next, previous := &ledger.Revision{Number: l.Newest() + 1, Content: content}, l.Revision(l.Source)
	if _, err := next.Compiled(); err != nil {
		p.invalid = condition.Cause{Reason: reasonInvalidTemplate, Message: err.Error()}
		return
	}
	waiting := false
	resolve := func(s render.Source) Resolution {
		found := p.resolve(s)
		found.Pin = cmp.Or(found.Pin, previous.PinOf(s))
		// Without waves an edit goes out at once, and a commit that was pushed with it follows.
		waiting = waiting || found.Pending && (found.Pin == "" || p.waves != nil || previous == nil)
		return found
	}
	var runaway runaway
	pinned, room := map[delivery]*towlinev1.Apply{}, maxKeptBytes
	for _, c := range p.recipients {
		var apply *towlinev1.Apply
		var problem v1alpha1.Outcome
		next, apply, problem = renderPinning(next, c.Name, inputs(next, c.Cluster), resolve)
		if p.invalid = runaway.note(next, c, problem); p.invalid.Reason != "" {
			return
		}
		if room -= proto.Size(apply); room >= 0 {
			pinned[delivery{next.Number, c.Name}] = apply
		}
	}
	if waiting {
		p.unsettled = resolving
		return
	}
	l.Source, p.pinned = next.Number, pinned
	p.aimAt(next, v1alpha1.RevisionStatus{Generation: p.in.App.Generation})
}

var resolving = condition.Cause{Reason: "Resolving", Message: "the hub is resolving the app's sources"}

// Resolving reports whether a change waits for a look-up of its sources.
func (p Plan) Resolving() bool { return p.unsettled == resolving }

// undo makes a copy of an earlier stable revision the target. The source keeps its own, so it is not rolled out again.
func (p *planner) undo() {
	l, verb := p.Ledger, undoOf(p.in.App)
	if verb == l.Undone || verb == "" {
		return
	}
	l.Undone, p.Changed = verb, true
	var newest, to int64
	_, _ = fmt.Sscanf(verb, "%d:%d", &newest, &to) // what does not parse names no revision
	if past := l.Past(to); verb == fmt.Sprintf("%d:%d", l.Newest(), to) && past != nil && past.Restorable {
		old := l.Revision(to)
		p.aimAt(&ledger.Revision{Number: newest + 1, Content: old.Content, Pins: old.Pins}, v1alpha1.RevisionStatus{Generation: past.Generation, CopyOf: to})
	} else {
		p.event(true, "UndoRefused", "The undo %.32q does not name the newest revision, %d, and one that can be restored", verb, l.Newest())
	}
}

func (p *planner) aimAt(r *ledger.Revision, entry v1alpha1.RevisionStatus) {
	l := p.Ledger
	entry.Number, entry.Created, entry.Phase = r.Number, metav1.NewTime(p.now).Rfc3339Copy(), v1alpha1.PhaseProgressing
	l.Put(r)
	l.History = slices.Insert(l.History, 0, entry)
	p.retarget(r.Number)
}

func (p *planner) retarget(number int64) {
	l := p.Ledger
	if past := l.Past(l.Target); past != nil && past.Phase == v1alpha1.PhaseProgressing {
		past.Phase = v1alpha1.PhaseSuperseded
	}
	l.Target, p.Changed = number, true
}

// stabilize makes the target the stable revision, and so ends every trial. An unproved order keeps its timeout.
func (p *planner) stabilize() {
	l := p.Ledger
	l.Stable, p.Changed = l.Target, true
	if past := l.Past(l.Target); past != nil {
		past.Phase, past.Message, past.Restorable = v1alpha1.PhaseCompleted, "", true
	}
	proved := make(map[string]bool, len(p.recipients))
	for _, c := range p.recipients {
		proved[c.Name] = healthyOnce(l, c.Cluster)
	}
	for name, a := range l.Members {
		next := ledger.Assignment{Sequence: a.Sequence, Epoch: a.Epoch, Revision: a.Revision, Inputs: a.Inputs, Remove: a.Remove}
		if !proved[name] {
			next.Preempt, next.Trial.Timeout = a.Preempt, a.Trial.Timeout
		}
		if !a.Equal(next) {
			p.assign(name, next)
		}
	}
}

// pruneRevisions keeps the revisions that something may still be rendered from, and a short history.
func (p *planner) pruneRevisions() {
	l := p.Ledger
	if !p.Changed {
		return
	}
	used := map[int64]bool{l.Source: true, l.Target: true, l.Stable: true}
	var history []v1alpha1.RevisionStatus
	restorable := 0
	for i, past := range l.History {
		if past.Restorable = past.Restorable && restorable < restorableKept; past.Restorable {
			restorable++
			used[past.Number] = true
		}
		if r := l.Revision(past.Number); r != nil {
			past.Sources = describePins(r.Pins)
		}
		if i < historyKept || used[past.Number] {
			history = append(history, past)
		}
	}
	for _, a := range l.Members {
		used[a.Revision] = true
	}
	l.History, l.Revisions = history, slices.DeleteFunc(l.Revisions, func(r *ledger.Revision) bool { return !used[r.Number] })
}

func describePins(pins []render.Pin) (sources []v1alpha1.PinnedSource) {
	for _, pin := range pins[:min(len(pins), sourcesShown)] {
		sources = append(sources, v1alpha1.PinnedSource{
			RepoURL: wire.Clip(pin.PublicURL(), maxSourceBytes), Chart: wire.Clip(pin.Chart, maxSourceBytes),
			TargetRevision: wire.Clip(pin.Revision, maxSourceBytes), Pin: wire.Clip(pin.To, maxSourceBytes),
		})
	}
	return sources
}
