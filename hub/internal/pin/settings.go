package pin

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/render"
)

const (
	certificatesName = "argocd-tls-certs-cm"
	knownHostsName   = "argocd-ssh-known-hosts-cm"
)

// Options say where Argo CD's settings are, and how often to poll.
type Options struct {
	ArgoCDNamespace string
	Projects        *project.Store
	Secrets         *Secrets
	Interval        time.Duration
}

// Setup returns Pins that run while mgr leads.
func Setup(mgr manager.Manager, o Options) (*Pins, error) {
	api, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	configMap := func(name string) *argocd.Cache[map[string]string] {
		return argocd.NewCache(api, argocd.Query{
			Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespace: o.ArgoCDNamespace, Fields: "metadata.name=" + name,
		}, func(c *corev1.ConfigMap) map[string]string { return c.Data })
	}
	s := settings{
		projects:     o.Projects,
		secrets:      o.Secrets,
		certificates: configMap(certificatesName),
		knownHosts:   configMap(knownHostsName),
	}
	p := newPins(o.Interval, s.route, func(to remote) lookup { return (&client{remote: to, trust: s.trust}).lookUp })
	s.projects.Subscribe(p.settingsChanged)
	s.secrets.Subscribe(p.settingsChanged)
	s.certificates.Subscribe(p.settingsChanged)
	s.knownHosts.Subscribe(p.settingsChanged)
	return p, errors.Join(mgr.Add(s.certificates), mgr.Add(s.knownHosts), mgr.Add(p))
}

// settings are what the hub's Argo CD namespace says about repositories.
type settings struct {
	projects                 *project.Store
	secrets                  *Secrets
	certificates, knownHosts *argocd.Cache[map[string]string]
}

// refusal is a project's.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func (s settings) route(namespace string, source render.Source) (remote, error) {
	allowed, err := s.projects.For(namespace, source.Project)
	if err != nil {
		return remote{}, refusal{err}
	}
	secrets, err := s.secrets.Read()
	if err != nil {
		return remote{}, err
	}
	found, scoped := choose(secrets, source)
	if err := allowed.PermitRepository(source.RepoURL, scoped); err != nil {
		return remote{}, refusal{err}
	}
	if _, err := s.trust(); err != nil {
		return remote{}, err
	}
	if found.err != nil {
		return remote{}, found.err
	}
	return locate(source, found.access)
}

// trust is how servers are recognised.
type trust struct {
	// certificates has PEM by host name.
	certificates map[string]string
	knownHosts   string
}

func (s settings) trust() (trust, error) {
	certificates, err := s.certificates.Read()
	if err != nil {
		return trust{}, err
	}
	knownHosts, err := s.knownHosts.Read()
	return trust{certificates[certificatesName], knownHosts[knownHostsName]["ssh_known_hosts"]}, err
}
