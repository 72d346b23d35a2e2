package spoke

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"towline.io/towline/agent/internal/kube"
)

// custodyLease, in Argo CD's namespace, names the namespace of the agent that last looked after the Applications.
const custodyLease = "towline-agent"

// takeCustody forgets the loaded records if an agent in another namespace has been at work since they were written.
// An agent that moves back would otherwise put an old spec back, or repeat a removal that has been undone.
func (s *Spoke) takeCustody(ctx context.Context) error {
	home := s.clients.ConfigMaps.GetNamespace()
	lease, err := s.clients.ArgoCDLeases.Get(ctx, custodyLease, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("read Lease %s: %w", custodyLease, err)
	case ptr.Deref(lease.Spec.HolderIdentity, "") == home:
		return nil
	default:
		s.log.Info("taking over from the agent in another namespace", "namespace", ptr.Deref(lease.Spec.HolderIdentity, ""))
		// Before the Lease is written, so that a crash cannot leave them looking current.
		if err := s.forgetRecords(ctx); err != nil {
			return err
		}
	}
	body, err := json.Marshal(coordinationv1.Lease{
		TypeMeta:   metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{Name: custodyLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &home},
	})
	if err != nil {
		return err
	}
	if _, err := s.clients.ArgoCDLeases.Patch(ctx, custodyLease, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: kube.Manager, Force: new(true)}); err != nil {
		return fmt.Errorf("write Lease %s: %w", custodyLease, err)
	}
	return nil
}

func (s *Spoke) forgetRecords(ctx context.Context) error {
	s.mu.Lock()
	keys := slices.Collect(maps.Keys(s.apps))
	s.mu.Unlock()
	for _, key := range keys {
		if err := s.store.Delete(ctx, key); err != nil {
			return err
		}
		s.mu.Lock()
		delete(s.apps, key)
		s.outbox.Drop(key)
		s.mu.Unlock()
	}
	return nil
}
