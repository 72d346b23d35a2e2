package addon

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
	"open-cluster-management.io/addon-framework/pkg/addonmanager/controllers/addonconfig"
	"open-cluster-management.io/addon-framework/pkg/addonmanager/controllers/agentdeploy"
	"open-cluster-management.io/addon-framework/pkg/addonmanager/controllers/cmaconfig"
	"open-cluster-management.io/addon-framework/pkg/addonmanager/controllers/cmamanagedby"
	"open-cluster-management.io/addon-framework/pkg/addonmanager/controllers/registration"
	"open-cluster-management.io/addon-framework/pkg/agent"
	"open-cluster-management.io/addon-framework/pkg/index"
	"open-cluster-management.io/addon-framework/pkg/utils"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	addonclient "open-cluster-management.io/api/client/addon/clientset/versioned"
	addonlisters "open-cluster-management.io/api/client/addon/listers/addon/v1beta1"
	clusterlisters "open-cluster-management.io/api/client/cluster/listers/cluster/v1"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workinformers "open-cluster-management.io/api/client/work/informers/externalversions"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	frameworkWorkers = 8
	// resync renders every cluster's manifests again. Each input is watched, so it is only a safety net.
	resync = time.Hour
	// manifestsShared is several times what the enrollments of a fleet give their clusters alike.
	manifestsShared = 256
)

// framework runs the controllers of addon-framework that write each addon's registration and its ManifestWork.
// The library's own manager would give each a single worker, and keep a second copy of every ManagedCluster,
// certificate request and addon, other products' too.
type framework struct {
	mgr    ctrl.Manager
	agents map[string]agent.AgentAddon
	// awaitCalm may be nil.
	awaitCalm func(context.Context)
	// queues are set once started is closed.
	queues  []func(key string)
	started chan struct{}
}

func setupFramework(mgr ctrl.Manager, opts Options) error {
	f := &framework{mgr: mgr, agents: map[string]agent.AgentAddon{Name: newAgentAddon(mgr, opts)}, awaitCalm: opts.AwaitCalm, started: make(chan struct{})}
	return errors.Join(mgr.Add(f), setupRerender(mgr, opts, f.trigger))
}

// trigger has a cluster's registration and manifests looked at again.
func (f *framework) trigger(ctx context.Context, cluster string) {
	select {
	case <-f.started:
		for _, add := range f.queues {
			add(cluster + "/" + Name)
		}
	case <-ctx.Done():
	}
}

// Start implements manager.Runnable.
func (f *framework) Start(ctx context.Context) error {
	if f.awaitCalm != nil {
		f.awaitCalm(ctx)
	}
	if err := f.start(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("start addon-framework: %w", err)
	}
	<-ctx.Done()
	return nil
}

func (f *framework) start(ctx context.Context) error {
	config := rest.CopyConfig(f.mgr.GetConfig())
	config.QPS, config.RateLimiter = -1, nil // the number of workers is limit enough
	addonAPI, addonErr := addonclient.NewForConfig(config)
	workAPI, workErr := workclient.NewForConfig(config)
	dynamicAPI, dynamicErr := dynamic.NewForConfig(config)
	clusters, clustersErr := borrow(ctx, f.mgr, &clusterv1.ManagedCluster{}, clusterlisters.NewManagedClusterLister, nil)
	addons, addonsErr := borrow(ctx, f.mgr, &addonv1beta1.ManagedClusterAddOn{}, addonlisters.NewManagedClusterAddOnLister, toolscache.Indexers{
		index.ManagedClusterAddonByNamespace: index.IndexManagedClusterAddonByNamespace,
		index.AddonByConfig:                  index.IndexAddonByConfig,
	})
	definitions, definitionsErr := borrow(ctx, f.mgr, &addonv1beta1.ClusterManagementAddOn{}, addonlisters.NewClusterManagementAddOnLister, toolscache.Indexers{
		index.ClusterManagementAddonByConfig: index.IndexClusterManagementAddonByConfig,
	})
	if err := errors.Join(addonErr, workErr, dynamicErr, clustersErr, addonsErr, definitionsErr); err != nil {
		return err
	}
	configs := dynamicinformer.NewDynamicSharedInformerFactory(dynamicAPI, resync)
	workCache := workinformers.NewSharedInformerFactoryWithOptions(workAPI, resync,
		workinformers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = addonv1beta1.AddonLabelKey + "=" + Name }),
		workinformers.WithTransform(shareManifests()))
	works := workCache.Work().V1().ManifestWorks()
	err := works.Informer().AddIndexers(toolscache.Indexers{
		index.ManifestWorkByAddon:           index.IndexManifestWorkByAddon,
		index.ManifestWorkByHostedAddon:     index.IndexManifestWorkByHostedAddon,
		index.ManifestWorkHookByHostedAddon: index.IndexManifestWorkHookByHostedAddon,
	})
	if err != nil {
		return err
	}

	kinds, ours := map[schema.GroupVersionResource]bool{utils.AddOnDeploymentConfigGVR: true}, utils.FilterByAddonName(f.agents)
	deploy := agentdeploy.NewAddonDeployController(workAPI, addonAPI, clusters, addons, works, f.agents, utils.AllowAllAddOns)
	register := registration.NewAddonRegistrationController(addonAPI, clusters, addons, f.agents, utils.AllowAllAddOns)
	go deploy.Run(ctx, frameworkWorkers)
	go register.Run(ctx, frameworkWorkers)
	go addonconfig.NewAddonConfigController(addonAPI, addons, definitions, configs, kinds, ours).Run(ctx, frameworkWorkers)
	go cmaconfig.NewCMAConfigController(addonAPI, definitions, configs, kinds, ours).Run(ctx, 1)
	go cmamanagedby.NewCMAManagedByController(addonAPI, definitions, f.agents, ours).Run(ctx, 1)
	workCache.Start(ctx.Done())
	configs.Start(ctx.Done())
	f.queues = append(f.queues, deploy.SyncContext().Queue().Add, register.SyncContext().Queue().Add)
	close(f.started)
	return nil
}

// borrowed is an informer of the manager's cache, in the shape of a generated one.
type borrowed[L any] struct {
	informer toolscache.SharedIndexInformer
	lister   L
}

func (b borrowed[L]) Informer() toolscache.SharedIndexInformer { return b.informer }
func (b borrowed[L]) Lister() L                                { return b.lister }

func borrow[L any](ctx context.Context, mgr ctrl.Manager, kind client.Object, lister func(toolscache.Indexer) L, indexes toolscache.Indexers) (borrowed[L], error) {
	informer, err := mgr.GetCache().GetInformer(ctx, kind)
	if err != nil {
		return borrowed[L]{}, fmt.Errorf("watch %T: %w", kind, err)
	}
	shared, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return borrowed[L]{}, fmt.Errorf("watch %T: the informer has no store", kind)
	}
	return borrowed[L]{shared, lister(shared.GetIndexer())}, shared.AddIndexers(indexes)
}

// shareManifests makes the cached works hold one copy of each manifest that they have in common, which is nearly all.
func shareManifests() toolscache.TransformFunc {
	seen := lru.New(manifestsShared)
	return func(object any) (any, error) {
		work, ok := object.(*workv1.ManifestWork)
		if !ok {
			return object, nil
		}
		work.ManagedFields = nil
		for i := range work.Spec.Workload.Manifests {
			manifest := &work.Spec.Workload.Manifests[i]
			text := string(manifest.Raw)
			if raw, ok := seen.Get(text); ok {
				manifest.Raw = raw.([]byte)
			} else {
				seen.Add(text, manifest.Raw)
			}
		}
		return work, nil
	}
}
