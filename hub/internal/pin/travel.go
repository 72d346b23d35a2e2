package pin

import (
	"bytes"
	"maps"
	"strings"

	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/render"
)

// Grant is what a cluster may be told of one repository. The zero value is nothing.
type Grant struct {
	// Data is that of a repository Secret.
	Data map[string][]byte
	// Scoped says that a repository Secret gives the repository to the project.
	Scoped bool
	// Credentials says that Data has some.
	Credentials bool
	// Revoked says that an administrator wants a Secret for the repository taken back. Data is then from the others.
	Revoked bool
}

// Grant returns what may travel for a source. The error is argocd.ErrLoading while that is not known.
func (s *Secrets) Grant(source render.Source) (Grant, error) {
	secrets, err := s.Read()
	return grant(secrets, source), err
}

// grant folds a repo-creds Secret into one for this repository alone. On a cluster, Argo CD would lend a repo-creds
// Secret to every project, and send it to any URL that begins like its own.
func grant(secrets map[string]secret, source render.Source) Grant {
	labelled := func(value string) (repository, template secret) {
		return candidates(secrets, source, func(s secret) bool { return s.project == source.Project && s.travel == value })
	}
	repository, template := labelled("false")
	revoked := repository.name != "" || template.name != ""
	repository, template = labelled("true")
	if repository.name == "" && template.name == "" || isPattern(source.RepoURL) || isPattern(project.NormalizeURL(source.RepoURL)) {
		return Grant{Revoked: revoked}
	}
	data := map[string][]byte{}
	if source.Chart != "" {
		data["type"], data["name"] = []byte("helm"), []byte(source.Chart)
	}
	credentials := repository.identifies()
	if repository.borrows() {
		credentials = template.identifies()
		maps.Copy(data, template.data)
	}
	maps.Copy(data, repository.data)
	data["url"], data["project"] = []byte(source.RepoURL), []byte(source.Project)
	return Grant{Data: data, Scoped: repository.name != "", Credentials: credentials, Revoked: revoked}
}

// isPattern finds a URL by which a team could widen its project: Argo CD adds a Secret's to sourceRepos, as a glob.
func isPattern(url string) bool {
	return strings.ContainsAny(url, `*?[{\`) || strings.HasPrefix(url, "!")
}

// portable drops what an editor leaves around a value, as the hub's own reading does and Argo CD's does not.
func portable(data map[string][]byte) map[string][]byte {
	clean := make(map[string][]byte, len(data))
	for key, value := range data {
		switch line := bytes.TrimSpace(bytes.TrimPrefix(value, []byte("\ufeff"))); {
		case key == "password":
			value = bytes.TrimRight(value, "\r\n")
		case bytes.ContainsRune(line, '\n'):
			value = append(bytes.ReplaceAll(line, []byte("\r\n"), []byte("\n")), '\n')
		default:
			value = line
		}
		if len(value) > 0 {
			clean[key] = value
		}
	}
	return clean
}
