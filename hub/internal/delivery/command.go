package delivery

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/fleet"
)

const (
	commandTimeout = time.Hour
	// statusLag is how long a finished request stays on the Application for its result to arrive. Argo CD's clients
	// take the status for the result as soon as the request is gone.
	statusLag = 20 * time.Second

	phaseRunning     = "Running"
	phaseTerminating = "Terminating"

	// standIn is the operation that an Application has while its cluster runs a sync of its own, since Argo CD's server
	// terminates none without one. It has no sync, so nobody can run it. It is its own gist.
	standIn = `{"info":[{"name":"Towline","value":"the cluster is running a sync of its own"}],"initiatedBy":{"automated":true}}`
)

// request is something that the Application asks for once. The zero value is none.
type request struct {
	verb v1alpha1.Verb
	// id tells it from another of its verb.
	id string
}

// asked returns the request to deal with now. The one in hand goes on; of the others, a refresh comes first.
func (a *application) asked(inHand string) request {
	var refresh, sync, terminate request
	if kind, ok := a.Annotations[annotationRefresh]; ok {
		refresh = request{v1alpha1.VerbRefresh, fingerprint(v1alpha1.VerbRefresh, kind)}
	}
	if len(a.Operation) > 0 {
		sync = request{v1alpha1.VerbSync, fingerprint(v1alpha1.VerbSync, a.gist)}
		terminate = request{v1alpha1.VerbTerminate, fingerprint(v1alpha1.VerbTerminate, a.gist)}
	}
	switch {
	case a.standsIn && a.Status.OperationState.Phase == phaseTerminating:
		return request{v1alpha1.VerbTerminate, fingerprint(v1alpha1.VerbTerminate, standIn)}
	case inHand == "":
	case inHand == terminate.id, inHand == sync.id && a.Status.OperationState.Phase == phaseTerminating:
		return terminate
	case inHand == sync.id:
		return sync
	}
	return cmp.Or(refresh, sync)
}

// relay turns a request into the ledger's command, and settles it once that has ended.
func (p *planner) relay() {
	l, app := p.ledger, p.in.app
	var r request
	if app != nil && app.DeletionTimestamp == nil {
		r = app.asked(l.Origin.Asked)
		phase := app.Status.OperationState.Phase
		p.standIn = l.Origin.Cluster != "" && len(app.Operation) == 0 && (phase == phaseRunning || phase == phaseTerminating && app.standsIn)
	}
	c := p.in.cluster(l.Origin.Cluster)
	switch {
	case l.Origin.Asked != "" && r.id == l.Origin.Asked && l.Commanded.Has(c.Name):
		p.follow(r, c)
	case l.Origin.Asked != "" && r.id == l.Origin.Asked:
		// It may have run. Left on the Application, it would run again for whoever delivers that next.
		p.withdraw()
		p.settled, p.conditions[v1alpha1.ApplicationConditionCommandError] = r.verb, string(r.verb)+" was not seen to end: the Application was taken from the cluster"
	case r.verb == "" || l.Origin.Cluster == "" || p.in.wait > 0:
		p.withdraw()
	case !l.Origin.Current && r.verb != v1alpha1.VerbTerminate:
		p.withdraw()
		p.refuse(r, "the cluster does not have the Application as it is written")
	default:
		p.issue(r, c)
	}
}

func (p *planner) issue(r request, c fleet.Cluster) {
	l, app := p.ledger, p.in.app
	next := command.Command{Sequence: p.commandSequence(), Expires: p.now.Add(commandTimeout).UnixMilli(), Verb: r.verb}
	next.Hard = r.verb == v1alpha1.VerbRefresh && app.Annotations[annotationRefresh] == "hard"
	if r.verb == v1alpha1.VerbSync {
		var err error
		if next.Operation, err = readSync(app); err != nil {
			p.withdraw()
			p.refuse(r, err.Error())
			return
		}
	}
	l.Command, l.Commanded, l.Origin.Asked, l.Origin.Ended = next, sets.New(c.Name), r.id, 0
	p.conditions[v1alpha1.ApplicationConditionCommandError], p.final = "", true
	p.recheckAt(next.Expiry())
}

func (p *planner) commandSequence() int64 { return max(p.now.UnixMilli(), p.ledger.Command.Sequence+1) }

func (p *planner) follow(r request, c fleet.Cluster) {
	l := p.ledger
	p.conditions[v1alpha1.ApplicationConditionCommandError] = "" // the write that cleared it may have been lost
	outcome := v1alpha1.CommandOutcome{State: v1alpha1.CommandPending}
	if report := c.App(l.App.String()); report != nil && report.Command.Sequence == l.Command.Sequence {
		outcome = report.Command
	}
	switch outcome.State {
	case v1alpha1.CommandRunning:
	case v1alpha1.CommandPending:
		if p.recheckAt(l.Command.Expiry()); !p.now.Before(l.Command.Expiry()) {
			p.refuse(r, "the cluster was not seen to start it within "+commandTimeout.String())
		}
	case v1alpha1.CommandRefused, v1alpha1.CommandExpired:
		p.refuse(r, outcome.Message)
	default:
		if !p.in.app.showsEnd(l.Command) {
			l.Origin.Ended = cmp.Or(l.Origin.Ended, p.now.UnixMilli())
			if due := time.UnixMilli(l.Origin.Ended).Add(statusLag); p.now.Before(due) {
				p.recheckAt(due)
				return
			}
		}
		p.settled = r.verb
	}
}

// showsEnd reports whether the status has the result of a refresh, or the end of the sync that a command started or stopped.
func (a *application) showsEnd(c command.Command) bool {
	if c.Verb == v1alpha1.VerbRefresh {
		return slices.ContainsFunc(a.Status.Conditions, func(note appCondition) bool {
			return note.Type == v1alpha1.ApplicationConditionReported && strings.Contains(note.Message, command.After(c.Sequence))
		})
	}
	state := a.Status.OperationState
	ours := c.Verb == v1alpha1.VerbTerminate
	for _, info := range state.Operation.Info {
		ours = ours || info.Value == strconv.FormatInt(c.Sequence, 10)
	}
	return ours && slices.Contains([]string{"Succeeded", "Failed", "Error"}, state.Phase)
}

func (p *planner) refuse(r request, why string) {
	p.settled, p.conditions[v1alpha1.ApplicationConditionCommandError] = r.verb, string(r.verb)+" did not run: "+why
}

// withdraw keeps a command that nobody asks for any more from starting later.
func (p *planner) withdraw() {
	if l := p.ledger; l.Origin.Asked != "" {
		l.Command, l.Commanded, l.Origin.Asked = command.Command{Sequence: p.commandSequence()}, nil, ""
	}
}
