package inventory

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

func (inv *Inventory) followProjects(ctx context.Context) {
	changes := make(chan struct{}, 1)
	changed := func(any) { signal(changes) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kube.ListWatch(inv.clients.AppProjects, ""),
		ObjectType:    &argo.AppProject{},
		Transform: func(object any) (any, error) {
			project := object.(*argo.AppProject)
			project.ObjectMeta = metav1.ObjectMeta{Name: project.Name, ResourceVersion: project.ResourceVersion}
			return project, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, project any) { changed(project) }, DeleteFunc: changed},
	})
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return
	}
	for {
		inv.setProjects(projectsIn(store))
		select {
		case <-changes:
		case <-ctx.Done():
			return
		}
	}
}

func (inv *Inventory) setProjects(projects *pb.LocalProjects) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if !proto.Equal(inv.projects, projects) {
		inv.projects = projects
		signal(inv.changes)
	}
}

func projectsIn(store cache.Store) *pb.LocalProjects {
	list, names := &pb.LocalProjects{}, store.ListKeys()
	slices.Sort(names)
	for _, name := range first(names, wire.MaxProjects) {
		if object, found, _ := store.GetByKey(name); found { // an informer's store never fails
			list.Projects = append(list.Projects, projectOf(object.(*argo.AppProject)))
		}
	}
	return list
}

func projectOf(live *argo.AppProject) *pb.LocalProject {
	project := &pb.LocalProject{Name: live.Name}
	for _, repo := range first(live.Spec.SourceRepos, wire.MaxPatterns) {
		project.SourceRepos = append(project.SourceRepos, wire.Clip(withoutCredentials(repo), wire.MaxNoteBytes))
	}
	for _, destination := range first(live.Spec.Destinations, wire.MaxPatterns) {
		project.Namespaces = append(project.Namespaces, wire.Clip(destination.Namespace, wire.MaxNoteBytes))
	}
	return project
}
