package supply

import (
	"strings"

	"towline.io/towline/hub/internal/pin"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// A Secret's digest ends in marks, since it is all that a hub learns of what another has sent.
const (
	markCredentials = "+credentials"
	// markUnlisted says that the Secret alone gave the repository to the project, and sourceRepos did not.
	markUnlisted = "+unlisted"
)

// offer is what the hub's settings say of one source. It is shared, and never changed.
type offer struct {
	pin.Grant
	// digest is that of Data, without marks.
	digest string
	// supply is nil unless there is a Secret, and a project that allows it.
	supply *towlinev1.Supply
	// unlisted is true if the project's sourceRepos do not allow the repository, and denied if no Secret can either.
	unlisted, denied bool
}

func (t *Topic) offer(name string, source render.Source) *offer {
	cache := t.repositories.Load() // before the settings are read, so that it cannot come to hold older ones
	if hit, ok := cache.Get(source); ok {
		return hit.(*offer)
	}
	o := t.readOffer(name, source)
	cache.Add(source, o)
	return o
}

func (t *Topic) readOffer(name string, source render.Source) *offer {
	grant, err := t.Secrets.Grant(source)
	if err != nil {
		return &offer{}
	}
	o := &offer{Grant: grant, digest: digest(grant.Data)}
	p, err := t.Projects.For(t.Projects.Namespace(), source.Project)
	if err != nil {
		return o
	}
	o.unlisted, o.denied = p.PermitRepository(source.RepoURL, false) != nil, p.PermitRepository(source.RepoURL, true) != nil
	if grant.Data == nil || p.PermitRepository(source.RepoURL, grant.Scoped) != nil {
		return o
	}
	o.supply = &towlinev1.Supply{
		Kind: kindRepository, Name: name, Digest: o.digest,
		Action: &towlinev1.Supply_Repository{Repository: &towlinev1.Repository{Data: grant.Data}},
	}
	if grant.Credentials {
		o.supply.Digest += markCredentials
	}
	if o.unlisted {
		o.supply.Digest += markUnlisted
	}
	return o
}

// replaces reports whether the supply should overwrite a cluster's Secret. Absence on the hub erases no password.
func (o *offer) replaces(held string) bool {
	return held != o.supply.Digest && (o.Credentials || o.Revoked || !strings.Contains(held, markCredentials))
}

// revokes reports whether a Secret that cannot be replaced must go. Argo CD counts a project's Secret among its
// sourceRepos, so one that stayed would go on allowing the repository.
func (o *offer) revokes(held string) bool {
	switch {
	case o.denied, o.Revoked && !strings.HasPrefix(held, o.digest):
		return true
	case o.Data == nil:
		return o.unlisted && !strings.Contains(held, markUnlisted)
	}
	return o.unlisted && !o.Scoped
}
