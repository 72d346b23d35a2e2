package pin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

// tokenUser goes with a password that is a token.
const tokenUser = "x-access-token"

// gitOverHTTP makes the request itself: go-git's transports are global, and have no bound on what they read.
func (c *client) gitOverHTTP(ctx context.Context, trusted trust) (catalog, error) {
	authorization := basicAuth(c.username, "")
	switch {
	case c.bearerToken != "":
		authorization = "Bearer " + c.bearerToken
	case c.password != "":
		authorization = basicAuth(cmp.Or(c.username, tokenUser), c.password)
	case c.gitHubApp.key != "":
		token, err := c.installationToken(ctx, trusted)
		if err != nil {
			return nil, faultf("get a token for the GitHub App: %s", explain(ctx, err))
		}
		authorization = basicAuth(tokenUser, token)
	}
	body, err := c.site(trusted, authorization).fetch(ctx, http.MethodGet, c.path+"/info/refs", "service=git-upload-pack")
	if errors.Is(err, statusFault(http.StatusUnauthorized)) {
		c.token = installationToken{} // it may have been revoked
	}
	if err != nil {
		return nil, err
	}
	return readRefs(bytes.NewReader(body))
}

const errNotGit = fault("the server's answer is not a list of Git refs; check the URL")

// refs has commits by the full names of refs.
type refs struct {
	commits map[string]string
	tags    []string
}

func readRefs(advertisement io.Reader) (catalog, error) {
	advertised := packp.NewAdvRefs()
	switch err := advertised.Decode(advertisement); {
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && advertised.IsEmpty():
		return nil, fault("the repository is empty")
	case isFault(err):
		return nil, err
	case err != nil:
		return nil, errNotGit
	}
	r := refs{commits: make(map[string]string, len(advertised.References)+1)}
	if advertised.Head != nil {
		r.commits["HEAD"] = advertised.Head.String()
	}
	for name, hash := range advertised.References {
		if commit, annotated := advertised.Peeled[name]; annotated {
			hash = commit
		}
		r.commits[name] = hash.String()
		if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok {
			r.tags = append(r.tags, tag)
		}
	}
	return r.find, nil
}

var (
	fullSHA  = regexp.MustCompile(`^[0-9A-Fa-f]{40}$`)
	shortSHA = regexp.MustCompile(`^[0-9A-Fa-f]{7,39}$`)
)

// find goes in Argo CD's order: a commit, a range of tags, a ref's name, an abbreviated commit.
func (r refs) find(q query) (string, error) {
	revision := cmp.Or(q.revision, "HEAD")
	if fullSHA.MatchString(revision) {
		return strings.ToLower(revision), nil
	}
	if isRange(revision) {
		if tag := highest(revision, r.tags); tag != "" {
			return r.commits["refs/tags/"+tag], nil
		}
	}
	if commit := r.commits[revision]; commit != "" {
		return commit, nil
	}
	branch, tag := r.commits["refs/heads/"+revision], r.commits["refs/tags/"+revision]
	if branch != "" && tag != "" && branch != tag {
		return "", fault("both a branch and a tag have this name; put refs/heads/ or refs/tags/ before it")
	}
	if commit := cmp.Or(branch, tag, r.commits["refs/"+revision], r.commits["refs/remotes/"+revision]); commit != "" {
		return commit, nil
	}
	if shortSHA.MatchString(revision) {
		// Only a tip could be spelled out, and its pin would then change when the branch moved on.
		return strings.ToLower(revision), nil
	}
	return "", fault("no branch or tag matches")
}
