package v1alpha1

const (
	// LabelTravel, on a repository Secret of the hub, is "true" if the Secret may be sent to the clusters that need it,
	// and "false" if it must be taken back from them at once.
	LabelTravel = "towline.io/travel"
	// AnnotationAllowLocalProject, on an AppProject of the hub, is "true" if its apps may run in a cluster's own
	// AppProject of that name, whatever that one allows.
	AnnotationAllowLocalProject = "towline.io/allow-local-project"
	// LabelSupplied is "true" on the AppProjects and repository Secrets that an agent keeps on its cluster.
	LabelSupplied = "towline.io/supplied"
)
