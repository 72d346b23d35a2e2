package migrate

import (
	"cmp"
	"fmt"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/destination"
)

const annotationTrackingID = "argocd.argoproj.io/tracking-id"

// progress is how the Applications of agent mode stand.
type progress struct{ moving, staying bool }

func (p *planner) takeOver() (agentMode progress) {
	for _, app := range p.apps.sorted() {
		r := p.routeOf(app)
		if r.from == "" {
			continue
		}
		moving := false
		if !p.covers(r.cluster) {
			p.staying[app] = true
		} else if why := p.obstacle(app, r); why != "" {
			p.staying[app] = true
			p.refuse(subject(applications, app), why)
		} else if p.unconfirmed(app, r) {
			p.staying[app] = true
			p.note("%s is stale, so it cannot confirm the Applications that Towline has given it", r.cluster)
		} else {
			moving = p.add(p.take(app, r))
		}
		if r.from == fromAgent {
			agentMode = progress{agentMode.moving || moving, agentMode.staying || p.staying[app]}
		}
	}
	return agentMode
}

// unconfirmed is true of an Application with no step left whose cluster has since gone silent. It must not fail every later run.
func (p *planner) unconfirmed(app *application, r route) bool {
	report := p.report(r.cluster, app)
	return report != nil && !p.fresh(r.cluster) && len(p.works[keyOf(app)]) == 0 && isTrue(app.Labels[v1alpha1.LabelDeliver])
}

func (p *planner) take(app *application, r route) Track {
	t := Track{Subject: subject(applications, app)}
	p.awaitFresh(&t, r.cluster)

	marked := clone(app)
	mark(marked, r)
	if record, found := recordOn[marks](marked); found && p.setOf(app) != nil {
		t.do("add Towline's keys to its ApplicationSet's preservedFields", preserve(p.setOf(app), record.keys()))
	}
	marking := edit(applications, app, func(app *application) { mark(app, r) })
	if marking != nil {
		p.noteProject(app, r)
		// Whoever runs the sync would abandon it, and Towline would run it again.
		t.await(app.Operation == nil, "its sync to end")
		t.do(fmt.Sprintf("mark it for Towline to deliver to %s (was: %s)", r.cluster, r.from), marking)
	}

	works := p.works[keyOf(app)]
	for _, work := range works {
		if work.DeletionTimestamp == nil {
			freezing := edit(manifestWorks, work, freeze)
			t.do("have "+subject(manifestWorks, work)+" orphan it", freezing)
			t.await(freezing == nil && applied(work), "the work agent of "+r.cluster+" to orphan it")
			t.do("hand "+subject(manifestWorks, work)+" over", edit(manifestWorks, work, handOver))
		}
	}
	report := p.report(r.cluster, app)
	t.await(marking == nil && delivers(report), "Towline to deliver it to "+r.cluster+holdUp(app, report))
	for _, work := range works {
		t.do("delete "+subject(manifestWorks, work), remove(manifestWorks, work))
		t.await(work.DeletionTimestamp == nil, subject(manifestWorks, work)+" to go")
	}
	return t
}

// obstacle says why an Application cannot be taken over.
func (p *planner) obstacle(app *application, r route) string {
	_, marked := recordOn[marks](app)
	cluster := p.enrolled(r.cluster)
	switch managed := p.managed[key{Name: r.cluster}]; {
	case managed == nil:
		return fmt.Sprintf("its cluster %q is not a ManagedCluster", r.cluster)
	case isTrue(managed.Labels["local-cluster"]):
		return r.cluster + " is the hub itself, whose own Argo CD goes on serving it"
	case cluster == nil && !p.enrolling[r.cluster]:
		return "no GitOpsCluster's enrollment takes " + r.cluster + "; enrol it with a FleetEnrollment"
	case cluster != nil && (cluster.Spec.Suspended || cluster.Status.Mode == v1alpha1.ModeAutonomous):
		return r.cluster + " is suspended or autonomous, so Towline delivers nothing to it"
	case !marked && isFalse(app.Labels[v1alpha1.LabelDeliver]):
		return "it opts out; remove its label " + v1alpha1.LabelDeliver
	case !marked && r.secret != nil && r.secret.Namespace != app.Namespace:
		return fmt.Sprintf("it is outside Argo CD's namespace %q, so its resources are tracked by a name that it would not keep", r.secret.Namespace)
	case cmp.Or(app.Annotations["apps"+ocm+"/destination-name"], "in-cluster") != "in-cluster",
		cmp.Or(app.Annotations["apps"+ocm+"/destination-server"], destination.LocalServer) != destination.LocalServer:
		return "its annotation destination-name or destination-server sends it on from " + r.cluster + ", which Towline does not do"
	case app.Annotations[annotationTrackingID] != "" && isTrue(app.Labels[v1alpha1.LabelPull]):
		return fmt.Sprintf("another Application syncs it, and would put its pull label back; in Git, set that label to \"false\" and %s to \"true\"", v1alpha1.LabelDeliver)
	}
	for _, work := range p.works[keyOf(app)] {
		if work.Namespace != r.cluster {
			return fmt.Sprintf("it is meant for %s, but %s also has it; delete that, after orphaning it if its workloads should stay", r.cluster, subject(manifestWorks, work))
		}
	}
	if project := cmp.Or(app.Spec.Project, "default"); !marked && !p.permits(project, r.cluster, app.Spec.Destination.Namespace) {
		return fmt.Sprintf("the hub would refuse it, since it has no AppProject %q whose destinations allow namespace %q on %s; add one with that cluster's name",
			project, app.Spec.Destination.Namespace, r.cluster)
	}
	enrollment := p.enrollmentOf(r.cluster)
	if now := p.namespaceOnCluster(app, r); enrollment != nil && now != "" && now != enrollment.Spec.ArgoCD.Namespace {
		return fmt.Sprintf("%s has it in namespace %q, but FleetEnrollment %s would put a second in %q; correct its spec.argoCD.namespace",
			r.cluster, now, enrollment.Name, enrollment.Spec.ArgoCD.Namespace)
	}
	return ""
}

// permits foresees the hub's check of a destination. Any project of the name will do, since only the hub knows which it reads.
func (s *State) permits(project, cluster, namespace string) bool {
	names, servers := destination.Addresses(cluster, s.managed[key{Name: cluster}])
	for _, candidate := range s.projects {
		if candidate.Name == project && destination.Compile(candidate.Spec.Destinations).On(names, servers).Allow(namespace) {
			return true
		}
	}
	return false
}

// namespaceOnCluster is where the cluster has the Application now, if that is known.
func (p *planner) namespaceOnCluster(app *application, r route) string {
	for _, work := range p.works[keyOf(app)] {
		if namespace, found := carried(work, applications); found {
			return namespace
		}
	}
	if r.from == fromAgent {
		for _, g := range p.gitOps.sorted() {
			if g.agentMode() && slices.Contains(p.decided[g.placement()], r.cluster) {
				return g.argoCDNamespace()
			}
		}
	}
	return ""
}

// noteProject warns of a project that the cluster already has. Whose limits should hold is not for a migration to decide.
func (p *planner) noteProject(app *application, r route) {
	local := r.from == fromAgent || app.Spec.Project == "default" || slices.ContainsFunc(p.works[keyOf(app)], func(work *workv1.ManifestWork) bool {
		_, found := carried(work, appProjects)
		return found
	})
	project := p.projects[key{Namespace: app.Namespace, Name: app.Spec.Project}]
	if local && project != nil && project.Annotations[v1alpha1.AnnotationAllowLocalProject] != "true" {
		p.note("the clusters have their own copy of %s, and its Applications wait until you annotate the hub's %s=true, or label each copy %s=true",
			subject(appProjects, project), v1alpha1.AnnotationAllowLocalProject, v1alpha1.LabelSupplied)
	}
}
