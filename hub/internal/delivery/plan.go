package delivery

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// slowRecheck is how often a refusal or a move that waits is looked at again, since room and freshness come with no event.
const slowRecheck = time.Minute

// observation is all that bears on one Application.
type observation struct {
	key types.NamespacedName
	// app is nil if it is gone, and ledger if it has none.
	app    *application
	ledger *ledger.Ledger
	// storedAs is the FleetRollout's UID, and takeOver its annotation.
	storedAs types.UID
	takeOver string
	// namespace is Towline's own.
	namespace string

	// rival says who else delivers the Application, and bar why its target may not have it.
	rival, bar string
	// wait is how long to put off a delivery.
	wait time.Duration
	// swept is true if it is being deleted, or was, with its namespace or a CRD.
	swept bool
	// granted are the removals that grace and budget allow.
	granted []string

	cluster func(name string) fleet.Cluster
	// permit returns why a cluster may not be given an Application, or "".
	permit func(cluster string, apply *towlinev1.Apply) string
}

// plan is what should be stored, and then done to the Application.
type plan struct {
	ledger *ledger.Ledger
	// final is true if the plan orders a removal or a command, so that a cache is not evidence enough.
	final     bool
	recheckIn time.Duration

	// conditions has a message, or "", for each type that the plan decides.
	conditions map[string]string
	// settled is the request to take off the Application, if any.
	settled v1alpha1.Verb
	// standIn is true if the Application is to have that operation.
	standIn bool
	// letGo is true if Argo CD's finalizers are to be removed.
	letGo bool
}

type planner struct {
	plan
	in  observation
	now time.Time
	// sequence numbers every order of this pass.
	sequence int64
}

// next returns the plan that follows from an observation.
func next(in observation, now time.Time) plan {
	p := planner{in: in, now: now, plan: plan{conditions: map[string]string{v1alpha1.ApplicationConditionLeftAlone: "", v1alpha1.ApplicationConditionDeliveryError: ""}}}
	p.open()
	p.muster()
	switch app := in.app; {
	case in.rival != "" || app != nil && !app.optedIn():
		p.standAside()
	case app == nil || app.DeletionTimestamp != nil:
		p.depart()
	default:
		p.deliver()
	}
	p.relay()
	p.ledger.Revisions = slices.DeleteFunc(p.ledger.Revisions, func(r *ledger.Revision) bool {
		return !slices.ContainsFunc(p.ledger.Staying(), func(name string) bool { return p.ledger.Members[name].Revision == r.Number })
	})
	return p.plan
}

// open starts a new epoch wherever the ledger cannot be sure that it knows the newest order that an agent holds.
// An Application that is made again keeps its ledger, and so its epoch.
func (p *planner) open() {
	l := cmp.Or(p.in.ledger, &ledger.Ledger{App: p.in.key}).Clone()
	p.ledger, p.sequence = l, l.Sequence+1
	restored := l.StoredAs != "" && l.StoredAs != p.in.storedAs
	l.StoredAs, l.Origin.Cluster, l.Origin.Current = p.in.storedAs, "", false
	if l.Epoch != "" && !restored && p.in.takeOver != l.Epoch {
		return
	}
	for name, a := range l.Members {
		kept := *a
		if kept.Epoch = l.EpochOf(a); !restored {
			kept.Epoch = ""
		}
		l.Members[name] = &kept
	}
	l.Epoch, l.TakeOver = fingerprint(l.App, l.Epoch, p.now.UnixNano()), l.Epoch != "" && !restored
	l.Origin.Restored = l.Origin.Restored || restored
}

// muster drops the members that are gone.
func (p *planner) muster() {
	for name, a := range p.ledger.Members {
		c := p.in.cluster(name)
		if r := p.ledger.Answer(c); c.Retired() || a.Leaving() && r != nil && r.State == v1alpha1.AppRemoved {
			delete(p.ledger.Members, name)
		}
	}
}

// standAside leaves the workloads to whoever delivers them now. It waits for no grace, or the two would fight.
func (p *planner) standAside() {
	p.conditions[v1alpha1.ApplicationConditionCommandError] = ""
	if p.in.app.optedIn() {
		p.conditions[v1alpha1.ApplicationConditionLeftAlone] = p.in.rival
	}
	for name, a := range p.ledger.Members {
		if a.Remove != v1alpha1.RemovalOrphan { // a Delete that is still on its way would hit what the other has delivered
			p.remove(name, v1alpha1.RemovalOrphan)
		}
	}
	p.ledger.Origin.Absent = nil
}

// depart deletes workloads only for an Application that was seen to be deleted with the resources finalizer.
// One that has simply vanished did not have it at the end, whatever it had before.
func (p *planner) depart() {
	l, app := p.ledger, p.in.app
	switch {
	case app != nil && (!l.Origin.Deleted || l.AppUID != app.UID):
		l.AppUID, l.Origin.Deleted, l.Origin.Cascade = app.UID, true, app.cascades()
	case !l.Origin.Deleted:
		l.Origin.Cascade = false
	}
	l.Origin.Cascade = l.Origin.Cascade && !p.in.swept
	// At once, since an ApplicationSet cannot bring an Application back while the old one is there.
	p.letGo = app != nil
	p.leaveAllBut("")
}

func (p *planner) deliver() {
	l, app := p.ledger, p.in.app
	limits, err := app.limits()
	l.AppUID, l.Origin.Cluster, l.Origin.Set, l.Origin.Limits = app.UID, app.target(), app.set(), limits
	l.Origin.Cascade, l.Origin.Deleted = app.cascades(), false

	c := p.in.cluster(l.Origin.Cluster)
	problem := p.in.bar
	switch {
	case err != nil:
		problem = err.Error()
	case len(l.App.String()) > ledger.MaxKeyBytes:
		problem = fmt.Sprintf("the namespace and the name are together over the limit of %d characters", ledger.MaxKeyBytes-len(v1alpha1.ApplicationPrefix)-1)
	case problem != "":
	case p.in.wait > 0:
		p.recheckIn = p.in.wait
	default:
		problem = p.assign(c)
	}
	if problem != "" {
		p.recheckIn = slowRecheck
	}
	if l.Origin.Current {
		problem, l.Origin.Restored = p.refusal(c), false
	} else if a := l.Members[c.Name]; a != nil && a.Remove == v1alpha1.RemovalDelete {
		p.remove(c.Name, v1alpha1.RemovalOrphan) // it is wanted there again, though it cannot be given yet
	}
	// A move to a cluster that does not run the app takes it from no other. One that is progressing may never run it.
	if r := l.Answer(c); l.Origin.Current && c.Fresh && r != nil && r.State == v1alpha1.AppHealthy {
		p.leaveAllBut(c.Name)
	} else if l.Origin.Absent = nil; len(l.Staying()) > 1 {
		p.recheckAt(p.now.Add(slowRecheck))
	}
	p.conditions[v1alpha1.ApplicationConditionDeliveryError] = problem
}

// assign gives the target the Application as it is now, or says why not.
func (p *planner) assign(c fleet.Cluster) string {
	l := p.ledger
	revision, apply, err := p.in.app.render(p.sequence)
	if err != nil {
		return err.Error()
	}
	if why := p.in.permit(c.Name, apply); why != "" {
		return why
	}
	if l.Overtaken(c) {
		return p.behind()
	}
	l.Origin.Current = true
	if had := l.Members[c.Name]; orders(l, c.Name, apply) {
		l.Members[c.Name] = &ledger.Assignment{Sequence: had.Sequence, Revision: had.Revision} // in the ledger's own epoch
		return ""
	}
	l.Put(revision)
	l.Members[c.Name], l.Sequence = &ledger.Assignment{Sequence: p.sequence, Revision: revision.Number}, p.sequence
	return ""
}

func orders(l *ledger.Ledger, cluster string, apply *towlinev1.Apply) bool {
	if l.Members[cluster] == nil {
		return false
	}
	order, err := l.Order(cluster)
	return err == nil && order.GetApply().GetDigest() == apply.Digest
}

// Holds reports whether the order for a ledger's target is exactly this Application.
func Holds(l *ledger.Ledger, object *unstructured.Unstructured) bool {
	app, err := decode(object)
	if err != nil || !app.optedIn() || app.target() != l.Origin.Cluster {
		return false
	}
	_, apply, err := app.render(0)
	return err == nil && orders(l, l.Origin.Cluster, apply)
}

// refusal says why the cluster has not made the Application as ordered. What goes wrong later is in Argo CD's own status.
func (p *planner) refusal(c fleet.Cluster) string {
	if r := c.App(p.ledger.App.String()); r != nil && r.State == v1alpha1.AppAhead && !p.ledger.TakeOver {
		return p.behind()
	}
	r := p.ledger.Answer(c)
	if r != nil && r.State == v1alpha1.AppFailed && slices.Contains([]v1alpha1.Layer{v1alpha1.LayerConflict, v1alpha1.LayerSpec, v1alpha1.LayerProject}, r.Layer) {
		return fmt.Sprintf("cluster %s does not accept it (%s): %s", c.Name, r.Layer, r.Message)
	}
	return ""
}

func (p *planner) behind() string {
	return fmt.Sprintf("the cluster holds an order that this hub does not know, and keeps it; to overwrite it, run: "+
		"kubectl annotate --overwrite -n %s fleetrollout %s %s=%s", p.in.namespace, ledger.ObjectName(p.in.key), v1alpha1.AnnotationTakeOver, p.ledger.Epoch)
}

// leaveAllBut notes since when each other member has been unwanted, and removes those that are granted.
func (p *planner) leaveAllBut(target string) {
	origin, absent := &p.ledger.Origin, map[string]int64{}
	for _, name := range p.ledger.Staying() {
		// A Placement drops a cluster that OCM cannot reach, and takes it back when it returns.
		if name != target && p.in.cluster(name).Reachable() {
			absent[name] = cmp.Or(origin.Absent[name], p.now.UnixMilli())
		}
	}
	policy := v1alpha1.RemovalOrphan
	if origin.Cascade {
		policy = v1alpha1.RemovalDelete
	}
	maps.DeleteFunc(absent, func(name string, since int64) bool {
		return slices.Contains(p.in.granted, absence(p.ledger, name, since)) && p.remove(name, policy)
	})
	if origin.Absent = absent; len(absent) == 0 {
		origin.Absent = nil // as it is read back
	}
}

func (p *planner) remove(cluster string, policy v1alpha1.RemovalPolicy) bool {
	l := p.ledger
	if l.Overtaken(p.in.cluster(cluster)) {
		return false
	}
	l.Members[cluster] = &ledger.Assignment{Sequence: p.sequence, Remove: policy, Epoch: l.Members[cluster].Epoch}
	l.Sequence, p.final = p.sequence, true
	return true
}

func (p *planner) recheckAt(t time.Time) {
	if wait := t.Sub(p.now); wait > 0 {
		p.recheckIn = min(cmp.Or(p.recheckIn, wait), wait)
	}
}

func fingerprint(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:8])
}
