package pin

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"towline.io/towline/internal/render"
)

type protocol int

const (
	gitHTTP protocol = iota
	gitSSH
	helmIndex
	helmOCI
	plainOCI
)

// remote is a repository and the way to reach it: all that a look-up needs, and so the unit that apps share.
type remote struct {
	protocol protocol
	// host may have a port. path is not escaped.
	scheme, host, path, query string
	access
}

const maxURLBytes = 2048

const errAddress = fault("the hub reads only https://, http://, ssh://, user@host:path and oci:// repositories, and charts in registries")

var scpAddress = regexp.MustCompile(`^([^@/:\s]+)@([^@/:\s]+):([^@]+)$`)

// locate admits network addresses only, and none that a project's pattern and a server would read differently.
func locate(source render.Source, a access) (remote, error) {
	u, err := parseAddress(strings.TrimSpace(source.RepoURL), source.Chart != "")
	if err != nil {
		return remote{}, err
	}
	r := remote{scheme: u.Scheme, host: strings.ToLower(u.Host), path: strings.TrimSuffix(u.Path, "/"), query: u.RawQuery, access: a}
	switch web := u.Scheme == "https" || u.Scheme == "http"; {
	case u.Scheme == "oci":
		r.protocol = plainOCI
	case source.Chart != "" && (u.Scheme == "" || web && a.oci):
		r.protocol, r.path = helmOCI, r.path+"/"+source.Chart
	case source.Chart != "" && web:
		r.protocol = helmIndex
	case source.Chart == "" && web:
		r.protocol = gitHTTP
	case source.Chart == "" && u.Scheme == "ssh":
		r.protocol, r.username = gitSSH, cmp.Or(u.User.Username(), "git")
	default:
		return remote{}, errAddress
	}
	if r.protocol == plainOCI || r.protocol == helmOCI {
		if r.scheme = "https"; a.plainHTTP {
			r.scheme = "http"
		}
	}
	if u.User != nil && r.credentials == (credentials{}) {
		r.username = u.User.Username()
		r.password, _ = u.User.Password()
	}
	segments := strings.FieldsFunc(r.path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' })
	if slices.Contains(segments, "..") || slices.Contains(segments, ".") || strings.HasPrefix(r.path, "-") {
		return remote{}, fault(`a repository's path must not have "." or ".." in it, nor start with "-"`)
	}
	if u.Fragment != "" || (u.RawQuery != "" || u.ForceQuery) && (r.protocol != helmIndex || u.Path == "") {
		return remote{}, fault(`a repository's URL must not have "#" in it, and only a Helm repository's may have "?", after its path`)
	}
	return r, nil
}

func parseAddress(text string, chart bool) (*url.URL, error) {
	if len(text) > maxURLBytes {
		return nil, faultf("a repository's URL may be %d bytes long at most", maxURLBytes)
	}
	if parts := scpAddress.FindStringSubmatch(text); parts != nil {
		return &url.URL{Scheme: "ssh", User: url.User(parts[1]), Host: parts[2], Path: parts[3]}, nil
	}
	if chart && !strings.Contains(text, "://") {
		text = "//" + text // Argo CD writes a registry of charts with no scheme
	}
	u, err := url.Parse(text)
	if err != nil || strings.Trim(u.Hostname(), ".") == "" {
		return nil, errAddress
	}
	return u, nil
}

// client makes the look-ups of one remote, one at a time.
type client struct {
	remote
	trust func() (trust, error)
	token installationToken
}

// catalog answers queries from what a repository listed.
type catalog func(query) (string, error)

func (c *client) lookUp(ctx context.Context, queries []query) map[query]answer {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // which closes the connections
	find, err := c.open(ctx)
	answers := make(map[query]answer, len(queries))
	for _, q := range queries {
		found := answer{err: err}
		if err == nil {
			found.pin, found.err = find(q)
		}
		if found.err != nil {
			found = answer{err: explain(ctx, found.err)}
		}
		answers[q] = found
	}
	return answers
}

func (c *client) open(ctx context.Context) (catalog, error) {
	trusted, err := c.trust()
	if err != nil {
		return nil, err
	}
	switch c.protocol {
	case gitSSH:
		return c.gitOverSSH(ctx, trusted)
	case gitHTTP:
		return c.gitOverHTTP(ctx, trusted)
	case helmIndex:
		return c.helmIndex(ctx, trusted)
	default:
		return c.registry(ctx, trusted)
	}
}
