package spoke

import (
	"time"

	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/window"
)

// recheckWindows is how soon a window that closes on a pending sync is noticed.
const recheckWindows = time.Minute

func (s *Spoke) newProjectInformer() (cache.Store, cache.Controller) {
	changed := func(projects ...any) {
		for _, project := range projects {
			if len(kube.Deleted[*argo.AppProject](project).Spec.SyncWindows) > 0 {
				s.wakeAll()
				return
			}
		}
	}
	return cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kube.ListWatch(s.clients.AppProjects, ""),
		ObjectType:    &argo.AppProject{},
		Transform: func(object any) (any, error) {
			project := object.(*argo.AppProject)
			project.ManagedFields, project.Annotations = nil, nil
			return project, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(project any) { changed(project) },
			UpdateFunc: func(old, project any) { changed(old, project) },
			DeleteFunc: func(event any) { changed(event) },
		},
	})
}

// hold evaluates the windows of an Application's project, and reports whether there are any.
func (s *Spoke) hold(live *argo.Application) (window.Hold, bool) {
	subject := window.SubjectOf(live)
	project, found, _ := s.projects.GetByKey(live.Namespace + "/" + subject.Project) // a local store cannot fail
	if !found {
		return window.Hold{}, false
	}
	windows := project.(*argo.AppProject).Spec.SyncWindows
	return window.Evaluate(windows, subject, time.Now()), len(windows) > 0
}

func (s *Spoke) awaitWindow(a *app, live *argo.Application) string {
	reason := s.watchWindow(a.record.App, live)
	a.held = reason != ""
	return reason
}

// watchWindow returns why a pending sync is held, if it is, and has the key queued when that may change.
func (s *Spoke) watchWindow(key string, live *argo.Application) string {
	hold, windowed := s.hold(live)
	if windowed {
		s.queue.AddAfter(key, recheckWindows)
	}
	if !hold.Until.IsZero() {
		s.queue.AddAfter(key, time.Until(hold.Until))
	}
	return hold.Reason
}

func (s *Spoke) windowOpened(a *app, live *argo.Application) bool {
	if !a.held {
		return false
	}
	hold, _ := s.hold(live)
	return hold.Reason == ""
}
