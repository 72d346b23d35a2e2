package spoke

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/liveness"
	pb "towline.io/towline/proto/towline/v1"
)

var (
	errNoWatch = errors.New("the agent cannot watch Applications and AppProjects; see its log")
	errStopped = fmt.Errorf("the application controller of Argo CD has not answered a refresh for %s; check that it is running", liveness.Patience)
	errSilent  = errors.New("the application controller of Argo CD has stopped comparing Applications; check that it is running, and that timeout.reconciliation is not 0")
)

// watchArgoCD tells the hub whether the reports can be believed, until the context ends.
func (s *Spoke) watchArgoCD(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		err := s.checkArgoCD(ctx, time.Now())
		if ctx.Err() != nil {
			return
		}
		s.setArgoCD(err)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *Spoke) checkArgoCD(ctx context.Context, now time.Time) error {
	s.mu.Lock()
	due := s.argocd.Due(now)
	s.mu.Unlock()
	if due {
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		if err := s.probe(ctx, now); err != nil {
			return err
		}
	}
	return s.stopped(now)
}

func (s *Spoke) stopped(now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.argocd.Stopped(now):
		return errStopped
	case s.argocd.Silent(now):
		return errSilent
	}
	return nil
}

// probe asks Argo CD for a sign of life.
func (s *Spoke) probe(ctx context.Context, now time.Time) error {
	target, found := s.probeTarget()
	var err error
	if target == nil {
		err = s.reach(ctx)
	} else {
		if _, err = s.send(ctx, target, []operation{annotate(target, argo.AnnotationRefresh, refreshProbe)}); err != nil {
			err = fmt.Errorf("ask Argo CD for a refresh: %w", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case raced(err):
		s.argocd.Expect(now) // A cache that has stopped following the cluster loses every race.
	case err != nil:
		return err
	case found:
		s.argocd.Asked(now)
	default:
		s.listen(now)
	}
	return nil
}

// listen is for an agent with no Application that it may ask about. It goes by Argo CD's own polling.
func (s *Spoke) listen(now time.Time) {
	// The hub gives new apps only to fresh clusters, so a managed one whose Argo CD does not poll would never get its first.
	if !s.standing.Autonomous && s.standing.Suspension == "" {
		s.argocd.Alive(now)
		return
	}
	var newest time.Time
	for _, object := range s.cached.List() {
		if live := object.(*argo.Application); live.Polled() && live.LastCompared().After(newest) {
			newest = live.LastCompared()
		}
	}
	if newest.IsZero() {
		s.argocd.Alive(now) // There is no health to vouch for.
	} else {
		s.argocd.Listen(now, newest)
	}
}

// inheritProbes counts a question from before the agent started as overdue, and so a silence, so that a restart
// does not make a frozen status fresh again.
func (s *Spoke) inheritProbes(now time.Time) {
	_, found := s.probeTarget()
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.apps {
		for _, live := range s.owned(key) {
			if live.Annotations[argo.AnnotationRefresh] == refreshProbe {
				s.argocd.Expect(now.Add(-liveness.Patience))
			}
		}
	}
	if !found {
		s.listen(now)
	}
}

// probeTarget picks an Application to refresh, by preference a synced one, whose refresh is quick.
// It returns none if a question is already waiting, and found is false if there is nothing to ask about.
func (s *Spoke) probeTarget() (target *argo.Application, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := 0
	for key := range s.apps {
		for _, live := range s.owned(key) {
			if live.DeletionTimestamp != nil || glassBroken(live) || s.standing.Suspension != "" {
				continue
			}
			found = true
			switch {
			case live.Annotations[argo.AnnotationRefresh] == refreshProbe:
				waiting++
			case !live.Refreshing() && (target == nil || target.Status.Sync.Status != "Synced"):
				target = live
			}
		}
	}
	// A second question tells one stuck Application from a stopped controller. More would add nothing.
	if waiting >= 2 {
		return nil, true
	}
	return target, found
}

// reach checks that the API server is there, with Argo CD's CRD and namespace.
func (s *Spoke) reach(ctx context.Context) error {
	applications := s.clients.Applications
	list, err := applications.List(ctx, metav1.ListOptions{Limit: 1})
	switch {
	case apierrors.IsNotFound(err):
		return errors.New("the cluster has no Application CRD; install Argo CD")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("check that Argo CD is installed in namespace %s: %w", applications.GetNamespace(), err)
	case err != nil:
		return fmt.Errorf("list Applications: %w", err)
	case len(list.Items) > 0:
		return nil
	}
	// A missing namespace lists as empty, and the agent may not read namespaces. A dry run tells the two apart.
	_, err = applications.Create(ctx, &argo.Application{ObjectMeta: metav1.ObjectMeta{Name: refreshProbe}},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no namespace %s; install Argo CD there, or correct the FleetEnrollment", applications.GetNamespace())
	}
	return nil
}

func (s *Spoke) setArgoCD(problem error) {
	state := &pb.ArgoCD{Reconciling: problem == nil}
	if problem != nil {
		state.Message = judge.Clean(problem.Error())
	}
	if s.outbox.SetArgoCD(state) {
		s.mu.Lock()
		s.stalled = problem != nil
		s.mu.Unlock()
		s.wakeAll()
		s.log.Info("state of Argo CD", "reconciling", state.GetReconciling(), "message", state.GetMessage())
	}
}
