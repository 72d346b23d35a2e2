package lab

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/ocm"
)

const (
	// enrolledInFull is how many of a large fleet go through every step. Each costs the API server a dozen writes.
	enrolledInFull = 10
	// copiesPerTxn keeps a transaction within etcd's 128 operations.
	copiesPerTxn = 20
)

var anyUID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// stored is an object as etcd's JSON gateway has it.
type stored struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

// copySimulated makes each named cluster a copy of one that was enrolled in full, as a restore of etcd would: its
// namespace, ManagedCluster, addon, ManifestWork and FleetCluster, and a certificate of its own from the hub's CA.
func (s *supervisor) copySimulated(ctx context.Context, model string, names []string, dir string) error {
	var credentials ocm.Credentials
	err := s.await(ctx, "klusterlet-"+simulatorName, func(ctx context.Context) (err error) {
		credentials, err = ocm.ReadCredentials(dir, model)
		return errors.Join(err, s.addonSettled(ctx, model))
	})
	if err != nil {
		return err
	}
	var secret corev1.Secret
	if err := s.hub.client.Get(ctx, client.ObjectKey{Namespace: hubNamespace, Name: "towline-ca"}, &secret); err != nil {
		return err
	}
	issuer, err := tls.X509KeyPair(secret.Data["client-ca.crt"], secret.Data["client-ca.key"])
	if err != nil {
		return fmt.Errorf("read the hub's client CA: %w", err)
	}
	objects, err := s.storedFor(ctx, model)
	if err != nil {
		return err
	}
	// A hub that saw a copy's addon before its ManifestWork would try to make one.
	if err := s.obey(Order{Verb: Kill, Target: "hub"}); err != nil {
		return err
	}
	uids := uidsOf(objects)
	for batch := range slices.Chunk(names, copiesPerTxn) {
		var puts []map[string]stored
		for _, name := range batch {
			if err := credentials.CopyTo(ctx, name, issuer); err != nil {
				return err
			}
			for _, object := range copyStored(objects, uids, model, name) {
				puts = append(puts, map[string]stored{"requestPut": object})
			}
		}
		if err := s.askEtcd(ctx, "txn", map[string]any{"success": puts}, &struct{}{}); err != nil {
			return err
		}
		// A list waits for the API server's cache. Running far ahead of it would make it drop its watchers.
		err := s.await(ctx, "kube-apiserver-"+s.hub.name, func(ctx context.Context) error {
			return s.hub.client.List(ctx, &workv1.ManifestWorkList{}, client.InNamespace(batch[0]))
		})
		if err != nil {
			return err
		}
	}
	s.progress("%d simulated clusters are copies of %s", len(names), model)
	return s.obey(Order{Verb: Revive, Target: "hub"})
}

// addonSettled passes once the hub has nothing more to write for a cluster, which it would else write for each copy.
func (s *supervisor) addonSettled(ctx context.Context, cluster string) error {
	var addon addonv1beta1.ManagedClusterAddOn
	if err := s.hub.client.Get(ctx, client.ObjectKey{Namespace: cluster, Name: "towline"}, &addon); err != nil {
		return err
	}
	if addon.Status.HealthCheck.Mode == "" {
		return fmt.Errorf("the addon of %s has no health check yet", cluster)
	}
	return nil
}

// storedFor returns the hub's objects that are named as a cluster, or are in its namespace.
func (s *supervisor) storedFor(ctx context.Context, cluster string) ([]stored, error) {
	var all struct{ Kvs []stored }
	err := s.askEtcd(ctx, "range", map[string][]byte{"key": []byte("/" + s.hub.name + "/"), "rangeEnd": []byte("/" + s.hub.name + "0")}, &all)
	return slices.DeleteFunc(all.Kvs, func(o stored) bool { return !slices.Contains(strings.Split(string(o.Key), "/"), cluster) }), err
}

// copyStored renames objects and gives them new UIDs. The names are of one length, so this is safe in protobuf too.
func copyStored(objects []stored, uids []string, from, to string) (copies []stored) {
	changes := []string{from, to}
	for _, uid := range uids {
		changes = append(changes, uid, string(uuid.NewUUID()))
	}
	replacer := strings.NewReplacer(changes...)
	for _, o := range objects {
		copies = append(copies, stored{[]byte(replacer.Replace(string(o.Key))), []byte(replacer.Replace(string(o.Value)))})
	}
	return copies
}

func uidsOf(objects []stored) (uids []string) {
	for _, o := range objects {
		var object struct{ Metadata struct{ UID string } }
		if json.Unmarshal(o.Value, &object) != nil {
			object.Metadata.UID = string(anyUID.Find(o.Value)) // a namespace, which is in protobuf and has no owner
		}
		uids = append(uids, object.Metadata.UID)
	}
	return uids
}

func (s *supervisor) askEtcd(ctx context.Context, method string, request, answer any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, s.etcdURL()+"/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("etcd answers %s: %s", response.Status, text)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
