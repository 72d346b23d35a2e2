package lab

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/apiproxy"
	"towline.io/towline/e2e/internal/ports"
)

const administrators = "system:masters"

// Scheme returns the kinds that a lab's clusters serve, but for Argo CD's, which have no Go types here.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme,
		clusterv1.Install, clusterv1beta1.Install, clusterv1beta2.Install, addonv1beta1.Install, workv1.Install,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// cluster is the address and credentials of one API server.
type cluster struct {
	name string
	port int
	// dir holds its keys, and the files of the programs that serve it.
	dir string
	ca  *keyPair
	// kubeconfig is the user's. The lab acts through config and client, under a name of its own in the audit log.
	kubeconfig string
	config     *rest.Config
	client     client.Client
	// proxy stands between Towline and the server, in a lab that was started for faults.
	proxy *apiproxy.Proxy
}

func (s *supervisor) planCluster(name string) (*cluster, error) {
	port, err := s.ports.Take(1)
	if err != nil {
		return nil, err
	}
	c := &cluster{name: name, port: port[0], dir: s.dir.state(name), kubeconfig: Kubeconfig(string(s.dir), name)}
	if err := c.writeKeys(); err != nil {
		return nil, err
	}
	admin, err := c.configFor("admin", administrators)
	if err != nil {
		return nil, err
	}
	if err := c.writeKubeconfig(c.kubeconfig, admin, ""); err != nil {
		return nil, err
	}
	if c.config, err = c.configFor("towline-lab", administrators); err != nil {
		return nil, err
	}
	if s.Faults {
		if c.proxy, err = s.startProxy(c); err != nil {
			return nil, err
		}
	}
	c.client, err = client.New(c.config, client.Options{Scheme: Scheme()})
	return c, err
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) writeKeys() (err error) {
	if c.ca, err = newCA("towline-lab-" + c.name); err != nil {
		return err
	}
	serving, err := c.ca.issueServing()
	if err != nil {
		return err
	}
	tokens, err := newCA("service-accounts")
	if err != nil {
		return err
	}
	frontProxy, err := newCA("front-proxy")
	if err != nil {
		return err
	}
	err = os.MkdirAll(c.dir, 0o700)
	for name, pair := range map[string]*keyPair{"ca": c.ca, "serving": serving, "tokens": tokens, "front-proxy": frontProxy} {
		err = errors.Join(err,
			os.WriteFile(c.path(name+".crt"), pair.certPEM, 0o600),
			os.WriteFile(c.path(name+".key"), pair.keyPEM, 0o600))
	}
	return err
}

// configFor makes a user of the cluster.
func (c *cluster) configFor(user string, groups ...string) (*rest.Config, error) {
	pair, err := c.ca.issueClient(user, groups)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            "https://" + ports.Address(c.port),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca.certPEM, CertData: pair.certPEM, KeyData: pair.keyPEM},
		QPS:             -1,
	}, nil
}

// kubeconfigFor makes a user of the cluster for a program, and returns the path of its kubeconfig.
func (c *cluster) kubeconfigFor(user, namespace string, groups ...string) (string, error) {
	config, err := c.configFor(user, groups...)
	if err != nil {
		return "", err
	}
	path := c.path(strings.ReplaceAll(user, ":", "-") + ".kubeconfig") // $KUBECONFIG is split at colons
	return path, c.writeKubeconfig(path, config, namespace)
}

func (c *cluster) writeKubeconfig(path string, config *rest.Config, namespace string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.name: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{c.name: {Cluster: c.name, AuthInfo: c.name, Namespace: namespace}},
		CurrentContext: c.name,
	}, path)
}
