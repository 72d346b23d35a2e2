package pin

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	oci "github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const maxTags = 100_000

var (
	ociPath = regexp.MustCompile(`^(/[a-z0-9][a-z0-9._-]*)+$`)
	ociTag  = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

// artifacts is a repository in an OCI registry.
type artifacts struct {
	name   name.Repository
	puller *oci.Puller
	// versions lists the tags, once. A tag spells a version's "+" as "_".
	versions func() ([]string, error)
}

func (c *client) registry(ctx context.Context, trusted trust) (catalog, error) {
	var options []name.Option
	if c.plainHTTP {
		options = append(options, name.Insecure)
	}
	host, err := name.NewRegistry(c.host, options...)
	if err != nil || !ociPath.MatchString(c.path) {
		return nil, fault("an OCI repository is host/path, in lower case, with no tag or digest")
	}
	a := &artifacts{name: host.Repo(c.path[1:])}
	auth := authn.Anonymous
	if c.username != "" || c.password != "" {
		auth = &authn.Basic{Username: c.username, Password: c.password}
	}
	s := c.site(trusted, "")
	s.host = host.RegistryStr()
	a.puller, err = oci.NewPuller(oci.WithAuth(auth), oci.WithTransport(schemeOf{s, newSite(ctx, s)}), oci.WithUserAgent("towline-hub"),
		oci.WithRetryPredicate(func(error) bool { return false }), oci.WithRetryStatusCodes()) // the transport retries
	if err != nil {
		return nil, err
	}
	a.versions = sync.OnceValues(func() ([]string, error) { return a.list(ctx) })
	if c.protocol == plainOCI {
		return func(q query) (string, error) { return a.digest(ctx, q.revision) }, nil
	}
	versions, err := a.versions()
	return func(q query) (string, error) { return chartVersion(q.revision, versions) }, err
}

// schemeOf holds a registry to the scheme that its Secret chose. The library would try plain HTTP on a private address.
type schemeOf struct {
	site *site
	next http.RoundTripper
}

func (s schemeOf) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.site.owns(request.URL) {
		request = request.Clone(request.Context())
		request.URL.Scheme = s.site.scheme
	}
	return s.next.RoundTrip(request)
}

func (a *artifacts) list(ctx context.Context) (versions []string, err error) {
	pages, err := a.puller.Lister(ctx, a.name)
	if err != nil {
		return nil, err
	}
	for pages.HasNext() {
		page, err := pages.Next(ctx)
		if err != nil {
			return nil, err
		}
		if len(versions)+len(page.Tags) > maxTags {
			return nil, faultf("the repository has more than %d tags, which is the limit", maxTags)
		}
		for _, tag := range page.Tags {
			if ociTag.MatchString(tag) {
				versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
			}
		}
	}
	return versions, nil
}

const errNoTag = fault("no tag matches")

// digest goes in Argo CD's order: a tag of that name, then a range.
func (a *artifacts) digest(ctx context.Context, revision string) (string, error) {
	if revision == "" {
		return "", fault("an OCI source needs a targetRevision: a tag, a range or a digest")
	}
	digest, err := a.digestOfTag(ctx, revision)
	if !errors.Is(err, errNoTag) || !isRange(revision) {
		return digest, err
	}
	versions, err := a.versions()
	if err != nil {
		return "", err
	}
	return a.digestOfTag(ctx, highest(revision, versions))
}

func (a *artifacts) digestOfTag(ctx context.Context, tag string) (string, error) {
	if tag = strings.ReplaceAll(tag, "+", "_"); !ociTag.MatchString(tag) {
		return "", errNoTag
	}
	// HEAD, because registries count a GET as a pull.
	descriptor, err := a.puller.Head(ctx, a.name.Tag(tag))
	if refused, ok := errors.AsType[*transport.Error](err); ok && refused.StatusCode == http.StatusNotFound {
		return "", errNoTag
	} else if err != nil {
		return "", err
	}
	return descriptor.Digest.String(), nil
}
