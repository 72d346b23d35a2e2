package addon

import (
	"context"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// keepFinished is a klusterlet's time to collect its certificate. One that misses it asks again.
const keepFinished = 10 * time.Minute

// cleanUp deletes a finished request once it has been kept long enough. A klusterlet stops asking while ten of its
// requests exist, and Kubernetes would keep each for an hour or two.
func (s *signer) cleanUp(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, now time.Time) (ctrl.Result, error) {
	finishedAt := csr.CreationTimestamp.Time
	for _, c := range csr.Status.Conditions {
		if c.LastUpdateTime.After(finishedAt) {
			finishedAt = c.LastUpdateTime.Time
		}
	}
	if left := finishedAt.Add(keepFinished).Sub(now); left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	return ctrl.Result{}, s.drop(ctx, csr)
}

// dropFinished deletes a cluster's finished requests when it has made a new one, so that no pace of renewing or
// enrolling reaches the limit. One that is newer stays: after a restart of the klusterlet, that is the one it awaits.
func (s *signer) dropFinished(ctx context.Context, cluster string, successor *certificatesv1.CertificateSigningRequest) error {
	var list certificatesv1.CertificateSigningRequestList
	if err := s.requests.List(ctx, &list, client.MatchingFields{indexCluster: cluster}); err != nil {
		return fmt.Errorf("list the requests of cluster %s: %w", cluster, err)
	}
	for i := range list.Items {
		if csr := &list.Items[i]; csr.Name != successor.Name && finished(csr) && !successor.CreationTimestamp.Before(&csr.CreationTimestamp) {
			if err := s.drop(ctx, csr); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *signer) drop(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) error {
	if err := s.client.Delete(ctx, csr); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the finished request %s: %w", csr.Name, err)
	}
	return nil
}
