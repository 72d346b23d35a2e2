package lab

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/ports"
)

// serveArgoCDAPI runs argocd-server on a spoke, with TLS and an account for the agent, unless it has run before.
func (s *supervisor) serveArgoCDAPI(ctx context.Context, cluster string) (err error) {
	spoke := s.spoke(cluster)
	if spoke == nil {
		return fmt.Errorf("%q is not one of this lab's real spokes", cluster)
	}
	spoke.api.Do(func() { err = s.startArgoCDAPI(ctx, spoke) })
	return err
}

func (s *supervisor) startArgoCDAPI(ctx context.Context, spoke *spoke) error {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: argoCDNamespace, Name: name} }
	secret := &corev1.Secret{ObjectMeta: named("argocd-secret")}
	for object, patch := range map[client.Object]string{
		&corev1.ConfigMap{ObjectMeta: named("argocd-cm")}: `{"data":{"accounts.towline":"apiKey","admin.enabled":"false"}}`,
		secret: `{"stringData":{"accounts.towline.tokens":"[{\"id\":\"lab\",\"iat\":1}]"}}`,
	} {
		if err := spoke.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
			return err
		}
	}
	policy := &corev1.ConfigMap{ObjectMeta: named("argocd-rbac-cm"), Data: map[string]string{
		"policy.csv": "p, towline, applications, get, */*, allow\np, towline, logs, get, */*, allow\n",
	}}
	if err := spoke.create(ctx, policy); err != nil {
		return err
	}
	port, err := s.ports.Take(2)
	if err != nil {
		return err
	}
	name, address := argoCDServer+"-"+spoke.name, ports.Address(port[0])
	if err := s.startArgoCDServer(name, spoke.cluster, spoke.number, port[0], port[1]); err != nil {
		return err
	}
	if err := s.await(ctx, name, listens(address)); err != nil {
		return err
	}
	return spoke.create(ctx, &corev1.Secret{ObjectMeta: named("towline-local-user"), StringData: map[string]string{
		"apiToken": apiToken(secret.Data["server.secretkey"]),
		"server":   "https://" + address,
	}})
}

// apiToken signs the account's token, as the operator does for a local user.
func apiToken(key []byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode([]byte(`{"iss":"argocd","sub":"towline:apiKey","jti":"lab","iat":1,"nbf":1}`))
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return text + "." + encode(mac.Sum(nil))
}
