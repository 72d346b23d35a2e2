package migrate

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/api/v1alpha1"
)

const (
	// annotationSkipPolicy keeps RHACM from switching the agent on again in the Policy that configures it.
	annotationSkipPolicy = "apps.open-cluster-management.io/skip-argocd-policy"
	// annotationStopped is a person's word, on a GitOpsCluster, that its agents no longer run.
	annotationStopped = "towline.io/agents-stopped"
	// annotationOwnArgoCD is a person's word, on a GitOpsCluster, that its clusters will have Argo CD without its addon.
	annotationOwnArgoCD = "towline.io/argocd-provided"
	// configSuffix makes the name of an addon's AddOnDeploymentConfig.
	configSuffix = "-config"
)

func addonOf(form resource) string {
	if form == ocmGitOps {
		return "argocd-agent-addon"
	}
	return "gitops-addon"
}

func (g *gitOpsCluster) policy() key {
	return key{Namespace: g.Namespace, Name: g.Name + "-argocd-policy"}
}

// policyOn names a cluster's copy of the Policy, which has that cluster's status.
func (g *gitOpsCluster) policyOn(cluster string) key {
	return key{Namespace: cluster, Name: g.Namespace + "." + g.policy().Name}
}

// stop is the record on a Policy whose agents were switched off.
type stop struct {
	At metav1.Time `json:"at"`
}

// retired is the record on a FleetEnrollment: the GitOpsCluster that it replaced, and that one's clusters.
type retired struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            any               `json:"spec"`
	Clusters        []string          `json:"clusters"`
}

func (r retired) form() resource { return (&gitOpsCluster{TypeMeta: r.TypeMeta}).form() }

// retireAgents ends agent mode once Towline delivers all that it did: the agent stops, the GitOpsCluster goes, then
// the addons, which it would make again. Each of these acts on all of a GitOpsCluster's clusters.
func (p *planner) retireAgents(apps progress) {
	allowed := len(p.Clusters) == 0 && !apps.staying
	for _, g := range p.gitOps.sorted() {
		if !g.agentMode() || g.DeletionTimestamp != nil || !slices.ContainsFunc(p.clustersOf(g), func(name string) bool { return p.enrolling[name] }) {
			continue
		}
		name, running := subject(rhacmGitOps, g), p.agentsRun(g)
		switch {
		case !running && !p.RemoveAddon:
			p.noteAddons(g)
		case allowed:
			p.add(p.retire(g, apps.moving))
		case running:
			p.plan.AgentsLeft = true
			p.note("the agents of %s keep running until a run without --cluster has moved every Application of agent mode; "+
				"until then, deleting one on the hub deletes its workloads with no grace or budget", name)
		default:
			p.refuse(name, "its addons stay until Towline is known to deliver every Application of agent mode")
		}
	}
	for _, enrollment := range p.enrollments.sorted() {
		if record, found := recordOn[retired](enrollment); found && p.RemoveAddon && allowed {
			p.deleteAddons(record)
		}
	}
}

func (p *planner) retire(g *gitOpsCluster, moving bool) Track {
	t, clusters := Track{Subject: subject(rhacmGitOps, g)}, p.clustersOf(g)
	enrollment := p.enrollments[key{Namespace: p.Namespace, Name: g.enrollmentName()}]
	t.await(!moving && enrollment != nil, "every Application of agent mode to be handed over")
	if i := slices.IndexFunc(clusters, func(name string) bool { return !p.fresh(name) }); i >= 0 {
		p.awaitFresh(&t, clusters[i])
	}
	p.stopAgents(&t, g)
	vouched := isTrue(g.Annotations[annotationStopped])
	switch bare := slices.IndexFunc(clusters, func(name string) bool { return !p.installsArgoCD(name) }); {
	case !p.RemoveAddon:
		p.noteAddons(g)
	case bare >= 0 && !isTrue(g.Annotations[annotationOwnArgoCD]):
		p.refuse(t.Subject, fmt.Sprintf("its addon would take Argo CD from %s; set argoCD.install in that cluster's FleetEnrollment or, "+
			"if you provide Argo CD yourself, annotate the GitOpsCluster %s=true", clusters[bare], annotationOwnArgoCD))
	case !vouched && p.agentPolicy(g) == nil:
		p.refuse(t.Subject, "nothing shows that its agents have stopped")
	default:
		if !vouched {
			p.awaitStopped(&t, g, clusters)
		}
		p.deleteGitOps(&t, g, enrollment, clusters)
	}
	return t
}

func (p *planner) noteAddons(g *gitOpsCluster) {
	p.note("%s and its addons stay; --remove-addon deletes them, which uninstalls the Argo CD that the addon brought", subject(rhacmGitOps, g))
}

func (p *planner) installsArgoCD(cluster string) bool {
	enrollment := p.enrollmentOf(cluster)
	return enrollment != nil && enrollment.Spec.ArgoCD.Install != nil
}

// agentPolicy returns nil unless there is a Policy that says whether the agents run.
func (s *State) agentPolicy(g *gitOpsCluster) *policy {
	if root := s.policies[g.policy()]; root != nil && len(root.agents()) > 0 {
		return root
	}
	return nil
}

// agentsRun is false once they have been told to stop, or a person says that they have.
func (p *planner) agentsRun(g *gitOpsCluster) bool {
	if root := p.agentPolicy(g); root != nil {
		return p.switchAgent(root, false) != nil
	}
	return !isTrue(g.Annotations[annotationStopped])
}

func (p *planner) stopAgents(t *Track, g *gitOpsCluster) {
	policy := p.agentPolicy(g)
	if policy == nil {
		if p.agentsRun(g) {
			p.plan.AgentsLeft = true
			p.note("%s has no Policy through which to stop its agents; stop them on the clusters, then annotate it %s=true", t.Subject, annotationStopped)
		}
		return
	}
	if stopping := p.switchAgent(policy, false); stopping != nil {
		t.do("keep RHACM off its Policy", edit(g.form(), g, func(g *gitOpsCluster) {
			annotations, _ := recordOn[former](g)
			annotations.set(&g.Annotations, annotationSkipPolicy, "true")
			setRecord(&g.ObjectMeta, annotations) // even an empty one says that the agents were stopped
		}))
		t.do("stop its agents, in "+subject(policies, policy), stopping)
	}
}

// awaitStopped waits until each cluster has found itself compliant since the Policy changed. The cluster Secrets can go
// with the GitOpsCluster, and the generated Applications with those: an agent that still ran would delete the workloads.
func (p *planner) awaitStopped(t *Track, g *gitOpsCluster, clusters []string) {
	root := p.policies[g.policy()]
	stopped, _ := recordOn[stop](root)
	due := p.switchAgent(root, false) != nil
	for _, cluster := range clusters {
		if due || !p.policies[g.policyOn(cluster)].enforcedSince(stopped.At) {
			t.await(false, cluster+" and its other clusters to enforce "+subject(policies, root))
			return
		}
	}
}

func (p *policy) enforcedSince(at metav1.Time) bool {
	if p == nil || p.Status.Compliant != "Compliant" {
		return false
	}
	for _, template := range p.Status.Details {
		for _, event := range template.History {
			if !event.LastTimestamp.Before(&at) {
				return true
			}
		}
	}
	return false
}

// agents returns argoCDAgent.agent of each ArgoCD that a Policy enforces, not as a copy.
func (p *policy) agents() (agents []map[string]any) {
	for _, template := range p.Spec.Templates {
		field, _, _ := unstructured.NestedFieldNoCopy(template, "objectDefinition", "spec", "object-templates")
		objects, _ := field.([]any)
		for _, object := range objects {
			object, _ := object.(map[string]any)
			field, _, _ := unstructured.NestedFieldNoCopy(object, "objectDefinition", "spec", "argoCDAgent", "agent")
			if agent, ok := field.(map[string]any); ok {
				agents = append(agents, agent)
			}
		}
	}
	return agents
}

func (p *planner) switchAgent(root *policy, on bool) *Write {
	return edit(policies, root, func(root *policy) {
		if on {
			delete(root.Annotations, annotationRecord)
		}
		for _, agent := range root.agents() {
			if agent["enabled"] != on && !on {
				setRecord(&root.ObjectMeta, stop{metav1.NewTime(p.Now)})
			}
			agent["enabled"] = on
		}
	})
}

func (p *planner) deleteGitOps(t *Track, g *gitOpsCluster, enrollment *v1alpha1.FleetEnrollment, clusters []string) {
	record := retired{g.TypeMeta, metav1.ObjectMeta{Namespace: g.Namespace, Name: g.Name, Labels: g.Labels, Annotations: maps.Clone(g.Annotations)}, g.WholeSpec, clusters}
	delete(record.Metadata.Annotations, annotationStopped) // one that is made again has new agents
	if enrollment != nil {
		t.do("save it on "+subject(enrollments, enrollment), edit(enrollments, enrollment, func(e *v1alpha1.FleetEnrollment) { setRecord(&e.ObjectMeta, record) }))
	}
	t.do("delete it, and then each cluster's addon "+addonOf(g.form())+", which uninstalls the Argo CD that it brought", remove(g.form(), g))
}

func (p *planner) deleteAddons(record retired) {
	if g := p.gitOps[keyOf(&record.Metadata)]; g != nil {
		t := Track{Subject: subject(rhacmGitOps, g)}
		t.await(g.DeletionTimestamp == nil, "it to go")
		p.add(t)
		return
	}
	wanted := map[string]bool{}
	for _, g := range p.gitOps {
		for _, cluster := range p.decided[g.placement()] {
			wanted[cluster] = wanted[cluster] || g.agentMode() || g.Spec.GitOpsAddon.Enabled
		}
	}
	name := addonOf(record.form())
	for _, cluster := range slices.DeleteFunc(record.Clusters, func(cluster string) bool { return wanted[cluster] }) {
		t := Track{Subject: "ManagedCluster " + cluster}
		if addon := p.addons[key{Namespace: cluster, Name: name}]; addon != nil {
			t.do("delete "+subject(addons, addon), remove(addons, addon))
			t.await(false, subject(addons, addon)+" to go") // its clean-up job needs the config
		}
		if config := p.addonConfigs[key{Namespace: cluster, Name: name + configSuffix}]; config != nil {
			t.do("delete "+subject(addonConfigs, config), remove(addonConfigs, config))
		}
		p.add(t)
	}
}

// restartAgents undoes retireAgents, and returns the clusters for which that is not done yet.
func (p *planner) restartAgents() (agentless map[string]bool) {
	agentless = map[string]bool{}
	add := func(t Track, clusters []string) {
		if slices.ContainsFunc(clusters, p.covers) && p.add(t) {
			for _, name := range clusters {
				agentless[name] = true
			}
		}
	}
	for _, enrollment := range p.enrollments.sorted() {
		record, found := recordOn[retired](enrollment)
		if !found {
			continue
		}
		t := Track{Subject: subject(rhacmGitOps, &record.Metadata)}
		if g := p.gitOps[keyOf(&record.Metadata)]; g == nil {
			t.do("create it again", create(record.form(), record.Metadata, record.Spec))
		} else {
			t.await(g.DeletionTimestamp == nil, "its deletion to end")
		}
		t.do("drop its copy from "+subject(enrollments, enrollment), edit(enrollments, enrollment, func(e *v1alpha1.FleetEnrollment) { delete(e.Annotations, annotationRecord) }))
		add(t, record.Clusters)
	}
	for _, g := range p.gitOps.sorted() {
		annotations, stopped := recordOn[former](g)
		if !stopped || g.DeletionTimestamp != nil {
			continue
		}
		t := Track{Subject: subject(rhacmGitOps, g)}
		if policy := p.policies[g.policy()]; policy != nil {
			t.do("start its agents, in "+subject(policies, policy), p.switchAgent(policy, true))
		}
		t.do("give RHACM its Policy back", edit(g.form(), g, func(g *gitOpsCluster) {
			annotations.restore(g.Annotations)
			delete(g.Annotations, annotationStopped)
			delete(g.Annotations, annotationRecord)
		}))
		add(t, p.decided[g.placement()])
	}
	return agentless
}
