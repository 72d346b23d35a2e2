package rollout

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
)

// open starts a new epoch wherever this ledger cannot be sure that it knows the newest order that an agent holds.
func (p *planner) open() {
	app := p.in.App
	// Revisions are numbered afresh, so an undo that was meant for another ledger counts as done.
	p.Ledger = &ledger.Ledger{App: client.ObjectKeyFromObject(app), Undone: undoOf(app)}
	if p.in.Ledger != nil {
		p.Ledger = p.in.Ledger
	}
	p.Ledger = p.Ledger.Clone()

	l := p.Ledger
	p.sequence = l.Sequence + 1
	restored := l.AppUID != app.UID
	if !restored && app.Annotations[v1alpha1.AnnotationTakeOver] != l.Epoch {
		return
	}
	for name, a := range l.Members {
		next := *a
		if next.Epoch = l.EpochOf(a); !restored {
			next.Epoch = ""
		}
		p.assign(name, next)
	}
	l.AppUID, l.Epoch, l.TakeOver, p.Changed = app.UID, fingerprint(app.UID, l.Epoch, p.now.UnixNano()), !restored, true
}

// adopt moves into the ledger's epoch the orders from before a restore that the restored spec and labels bear out.
func (p *planner) adopt() {
	if p.unsettled == resolving || p.invalid.Reason != "" {
		return
	}
	for _, c := range p.recipients {
		if had := p.Ledger.Members[c.Name]; had != nil && had.Epoch != "" && !p.differs(c) {
			next := *had
			next.Epoch = ""
			p.assign(c.Name, next)
		}
	}
}
