package gitops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func judgeSubscription(o Options, s *state) verdict {
	switch {
	case !o.readsOperator():
		return verdict{}
	case !s.hasOLM:
		return notReady("NoOLM", "the cluster has no Operator Lifecycle Manager; install Argo CD by other means")
	case len(s.subscriptions) == 0:
		return judgeNoSubscription(o, s)
	case len(s.subscriptions) > 1:
		return notReady("Conflict", "Subscriptions %s and %s both install an Argo CD operator; keep one", s.subscriptions[0].key(), s.subscriptions[1].key())
	}
	sub := s.subscription()
	version := versionOf(sub.Status.CurrentCSV)
	if o.installs() && sub.Spec.Package != gitOpsPackage {
		return notReady("Conflict", "%s installs the community operator, which OpenShift GitOps must not run beside; take install out of the FleetEnrollment", sub.key()).at(version)
	}
	if c, found := find(sub.Status.Conditions, "True", "ResolutionFailed", "BundleUnpackFailed", "CatalogSourcesUnhealthy"); found {
		return notReady(c.Type, "%s: %s", sub.key(), c.Message).at(version)
	}
	if sub.Status.CurrentCSV == "" {
		return notReady("Resolving", "OLM has not yet found a version for %s in CatalogSource %s", sub.key(), sub.Spec.Source)
	}
	const follows = "channel %s of %s/%s with %s approval"
	has := fmt.Sprintf(follows, cmp.Or(sub.Spec.Channel, "(default)"), sub.Spec.SourceNamespace, sub.Spec.Source, cmp.Or(sub.Spec.Approval, "Automatic"))
	if want := fmt.Sprintf(follows, o.channel, o.sourceNamespace, o.source, o.approval); o.installs() && has != want {
		return ready("Differs", "%s follows %s, not %s; Towline never changes a Subscription", sub.key(), has, want).at(version)
	}
	return ready("Subscribed", "%s follows %s", sub.key(), has).at(version)
}

func judgeNoSubscription(o Options, s *state) verdict {
	switch {
	case !o.installs():
		return notReady("NotFound", "no Subscription installs %s or %s", gitOpsPackage, communityPackage)
	case s.otherArgoCD:
		// A new operator would take over its CRDs, and delete a default instance that is running.
		return notReady("Conflict", "the cluster has an Argo CD that no Subscription manages; subscribe by hand, or take install out of the FleetEnrollment")
	case len(s.groups) > 1 || len(s.groups) == 1 && !s.groups[0].global():
		return notReady("Conflict", "namespace %s needs exactly one OperatorGroup, for all namespaces; correct or delete %s", operatorNamespace, s.groups[0].key())
	}
	return notReady("Creating", "subscribing to channel %s", o.channel).then(subscribe)
}

func judgePlan(o Options, s *state) verdict {
	sub, plan := s.subscription(), s.plan
	switch {
	case sub == nil:
		return verdict{}
	case plan == nil && sub.Status.InstalledCSV != "" && sub.Status.InstalledCSV == sub.Status.CurrentCSV:
		return ready("Complete", "nothing waits").at(versionOf(sub.Status.InstalledCSV)) // OLM deletes old plans
	case plan == nil:
		return notReady("NotFound", "%s has no InstallPlan", sub.key())
	}
	// One plan serves every Subscription in its namespace.
	csv := sub.Status.CurrentCSV
	if i := slices.IndexFunc(plan.Spec.CSVs, func(name string) bool { return strings.HasPrefix(name, sub.Spec.Package+".") }); i >= 0 {
		csv = plan.Spec.CSVs[i]
	}
	version := versionOf(csv)
	switch phase := plan.Status.Phase; {
	case phase == "Complete":
		return ready(phase, "nothing waits").at(version)
	case phase == "Failed":
		c, _ := find(plan.Status.Conditions, "False", "Installed", "Resolved")
		return notReady(phase, "%s: %s", plan.key(), cmp.Or(c.Message, plan.Status.Message, "see its status")).at(version)
	case plan.Spec.Approved || phase != "RequiresApproval":
		return notReady("Installing", "OLM is working on %s", plan.key()).at(version)
	}
	const waits = "RequiresApproval"
	if !o.installs() || !sub.ours() || len(plan.Spec.CSVs) != 1 {
		return notReady(waits, "%s waits to install %s; approve it on the cluster", plan.key(), strings.Join(plan.Spec.CSVs, ", ")).at(version)
	}
	if plan.Spec.CSVs[0] != o.approvedCSV {
		return notReady(waits, "%s waits; approve it on the cluster, or set the FleetEnrollment's approvedCSV to %s", plan.key(), csv).at(version)
	}
	return notReady("Installing", "OLM is working on %s", plan.key()).at(version).then(approve)
}

func judgeCSV(_ Options, s *state) verdict {
	switch csv := s.csv; {
	case s.subscription() == nil:
		return verdict{}
	case csv == nil:
		return notReady("NotFound", "the operator is not installed yet")
	case csv.Status.Phase == "Succeeded":
		return ready(csv.Status.Phase, "%s", csv.key()).at(csv.Spec.Version)
	default:
		return notReady(cmp.Or(csv.Status.Phase, "Pending"), "%s: %s", csv.key(), cmp.Or(csv.Status.Message, "OLM has not reported on it")).at(csv.Spec.Version)
	}
}

// versionOf takes the version out of a ClusterServiceVersion's name.
func versionOf(csv string) string {
	_, version, _ := strings.Cut(csv, ".")
	return strings.TrimPrefix(version, "v")
}
