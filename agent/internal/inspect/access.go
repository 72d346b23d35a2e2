package inspect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/kube"
)

// accountSecret is where Argo CD's operator keeps the token of a local user named towline.
const accountSecret = "towline-local-user"

// access is the way to Argo CD's API.
type access struct {
	server, token string
	tls           *tls.Config
}

// instance is an ArgoCD object.
type instance struct {
	Metadata struct{ Name string }
	Spec     struct{ Server struct{ Insecure bool } }
}

// readAccess is called for each question, so a new token or certificate needs no restart.
func readAccess(ctx context.Context, clients *kube.Clients, namespace string) (access, error) {
	secrets := kube.NewResource[corev1.Secret](clients, "/api/v1", "secrets")
	account, err := secrets.Get(ctx, namespace, accountSecret)
	if apierrors.IsNotFound(err) || err == nil && len(account.Data["apiToken"]) == 0 {
		return access{}, fmt.Errorf("%w: there is no apiToken in Secret %s/%s", ErrNoAPI, namespace, accountSecret)
	} else if err != nil {
		return access{}, fmt.Errorf("read the token for Argo CD: %w", err)
	}
	instances, err := kube.NewResource[instance](clients, "/apis/argoproj.io/v1beta1", "argocds").List(ctx, namespace, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return access{}, fmt.Errorf("look for Argo CD's server: %w", err)
	}
	var certificates [][]byte
	for _, name := range []string{"argocd-server-tls", "argocd-secret"} {
		secret, err := secrets.Get(ctx, namespace, name)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return access{}, fmt.Errorf("read Argo CD's certificate: %w", err)
		}
		if block, _ := pem.Decode(secret.Data[corev1.TLSCertKey]); block != nil {
			certificates = append(certificates, block.Bytes)
		}
	}
	return access{
		server: cmp.Or(strings.TrimSpace(string(account.Data["server"])), serverOf(instances, namespace)),
		token:  strings.TrimSpace(string(account.Data["apiToken"])),
		tls:    pinned(certificates),
	}, nil
}

func serverOf(instances []instance, namespace string) string {
	scheme, name := "https", "argocd"
	if len(instances) > 0 {
		if name = instances[0].Metadata.Name; instances[0].Spec.Server.Insecure {
			scheme = "http"
		}
	}
	return fmt.Sprintf("%s://%s-server.%s.svc", scheme, name, namespace)
}

// pinned accepts only the certificates that Argo CD is given to serve. They are often self-signed, and need not name
// its Service, so neither a CA nor a host name would do.
func pinned(certificates [][]byte) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			for _, known := range certificates {
				if bytes.Equal(known, state.PeerCertificates[0].Raw) {
					return nil
				}
			}
			return errors.New("its certificate is in neither Secret argocd-server-tls nor argocd-secret")
		},
	}
}
