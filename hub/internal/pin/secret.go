package pin

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/render"
)

// credentials say who the hub is.
type credentials struct {
	username, password, bearerToken string
	sshKey                          string
	clientCert, clientKey           string
	gitHubApp                       gitHubApp
}

// access is how a repository is reached. It is comparable, since equal access shares a look-up.
type access struct {
	credentials
	proxy, noProxy           string
	insecure, oci, plainHTTP bool
}

// secret is one of Argo CD's repository or repo-creds Secrets.
type secret struct {
	access
	name, project string
	// url is normalized. It is a prefix if template is true.
	url      string
	template bool
	// cloud is true if it has a Google or Azure identity in place of credentials.
	cloud bool
	// err is why the Secret cannot be used.
	err error
	// travel is the value of v1alpha1.LabelTravel, and data what would be sent.
	travel string
	data   map[string][]byte
}

func readSecret(object *corev1.Secret) secret {
	s := secret{name: object.Name, template: object.Labels[argocd.LabelSecretType] == "repo-creds"}
	if s.travel = object.Labels[v1alpha1.LabelTravel]; s.travel == "true" {
		s.data = portable(object.Data)
	}
	text := func(key string) string {
		return strings.TrimSpace(strings.TrimPrefix(string(object.Data[key]), "\ufeff"))
	}
	flag := func(key string) bool {
		value, err := strconv.ParseBool(cmp.Or(text(key), "false"))
		if err != nil {
			s.err = fmt.Errorf("%s in the hub's Secret %s must be true or false", key, s.name)
		}
		return value
	}
	s.url, s.project = project.NormalizeURL(text("url")), text("project")
	s.access = access{
		credentials: credentials{
			username: text("username"), password: strings.TrimRight(string(object.Data["password"]), "\r\n"), bearerToken: text("bearerToken"),
			sshKey: text("sshPrivateKey"), clientCert: text("tlsClientCertData"), clientKey: text("tlsClientCertKey"),
			gitHubApp: gitHubApp{
				id: text("githubAppID"), installation: text("githubAppInstallationID"),
				key: text("githubAppPrivateKey"), api: text("githubAppEnterpriseBaseUrl"),
			},
		},
		proxy: text("proxy"), noProxy: text("noProxy"),
		insecure: flag("insecure") || flag("insecureIgnoreHostKey"), oci: flag("enableOCI"), plainHTTP: flag("insecureOCIForceHttp"),
	}
	s.cloud = s.credentials == (credentials{}) && (text("gcpServiceAccountKey") != "" || flag("useAzureWorkloadIdentity"))
	if s.cloud {
		s.err = fmt.Errorf("the hub's Secret %s uses a Google or Azure identity, which Towline cannot; give it a password, token or SSH key", s.name)
	}
	return s
}

// choose returns the Secret for a source, and whether one gives that repository to the source's project. As in
// Argo CD, a repository Secret with no credentials takes those of the longest repo-creds prefix.
func choose(secrets map[string]secret, source render.Source) (found secret, scoped bool) {
	found, template := candidates(secrets, source, func(s secret) bool { return s.project == "" || s.project == source.Project })
	if found.borrows() && template.name != "" {
		found.credentials, found.err = template.credentials, template.err
		found.proxy, found.noProxy = cmp.Or(found.proxy, template.proxy), cmp.Or(found.noProxy, template.noProxy)
		found.oci, found.plainHTTP = found.oci || template.oci, found.plainHTTP || template.plainHTTP
	}
	return found, found.project != ""
}

// candidates returns the best eligible Secret of each type for a source. Either may be the zero value.
func candidates(secrets map[string]secret, source render.Source, eligible func(secret) bool) (repository, template secret) {
	url := project.NormalizeURL(source.RepoURL)
	for _, s := range secrets {
		switch {
		case s.url == "" || !eligible(s):
		case !s.template && s.url == url && s.outranks(repository):
			repository = s
		case s.template && s.covers(url) && s.outranks(template):
			template = s
		}
	}
	return repository, template
}

func (s secret) borrows() bool { return s.credentials == (credentials{}) && s.err == nil }

func (s secret) identifies() bool { return s.credentials != (credentials{}) || s.cloud }

// outranks prefers a project's own Secret, then the longer prefix, then the first name.
func (s secret) outranks(other secret) bool {
	return cmp.Or(cmp.Compare(len(s.project), len(other.project)), cmp.Compare(len(s.url), len(other.url)), cmp.Compare(other.name, s.name)) > 0
}

// climbs finds a ".." segment, in the spellings that a server may resolve to a path outside a prefix.
var climbs = regexp.MustCompile(`(?i)(^|[/\\]|%2f|%5c)(\.|%2e){2}($|[/\\;?#]|%2f|%5c)`)

// covers is stricter than Argo CD, which would send the password of https://example.com to https://example.com.evil.test.
func (s secret) covers(url string) bool {
	rest, ok := strings.CutPrefix(url, s.url)
	_, location, hasScheme := strings.Cut(s.url, "://")
	if !hasScheme {
		location = s.url
	}
	return ok && !climbs.MatchString(rest) && (strings.Contains(location, "/") || rest == "" || rest[0] == '/')
}
