package wire

const (
	// MaxSupplies is how many AppProjects and repository Secrets one cluster may hold.
	MaxSupplies = 4 * MaxApps
	// DenyServer, as the server of a project's destination, denies that entry's namespace and allows nothing. A negated
	// namespace would also allow every other, and Argo CD's API refuses "!*".
	DenyServer = "!**"
)
