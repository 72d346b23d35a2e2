package gitops

import (
	"flag"
	"strings"
)

// Options are the enrollment's spec.argoCD, as the addon passes it on.
type Options struct {
	// Namespace is Argo CD's.
	Namespace string

	reportOperator bool

	channel, approval, approvedCSV string
	source, sourceNamespace        string
	deployTo                       []string
	clusterScoped                  bool
}

// AddFlags defines a flag for each option.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Namespace, "argocd-namespace", defaultNamespace, "the namespace of Argo CD and its Applications")
	flags.BoolVar(&o.reportOperator, "report-operator", false, "also report the OLM objects of Argo CD's operator")
	flags.StringVar(&o.channel, "install-channel", "", "install OpenShift GitOps from this `channel`, and an instance, where they are missing")
	flags.StringVar(&o.approval, "install-approval", "Manual", "a new Subscription's approval: Manual or Automatic")
	flags.StringVar(&o.approvedCSV, "install-approved-csv", "", "the `ClusterServiceVersion` whose InstallPlan to approve")
	flags.StringVar(&o.source, "install-source", "redhat-operators", "the CatalogSource that has the operator")
	flags.StringVar(&o.sourceNamespace, "install-source-namespace", "openshift-marketplace", "that CatalogSource's namespace")
	flags.BoolVar(&o.clusterScoped, "install-cluster-scoped", false, "make a new instance cluster-scoped")
	flags.Func("install-deploy-to", "comma-separated `namespaces` to give to a new instance", func(list string) error {
		o.deployTo = strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		return nil
	})
}

func (o Options) installs() bool { return o.channel != "" }

func (o Options) readsOperator() bool { return o.reportOperator || o.installs() }
