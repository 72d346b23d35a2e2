package demo

import (
	"fmt"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/manifests/examples"
)

const (
	oldImage = "registry.example.com/orders:1.0"
	newImage = "registry.example.com/orders:1.1"
	// away is the cluster whose link is cut.
	away = "spoke-2"

	showLink = `kubectl --kubeconfig spoke-2.kubeconfig -n ` + agentNamespace + ` get configmap towline-agent-status -o jsonpath='{.data}'`
	showPods = `kubectl --kubeconfig spoke-2.kubeconfig -n orders get pods`
)

func (s *stage) showImages() string {
	return fmt.Sprintf(`for spoke in spoke-1 spoke-2 spoke-3; do
  kubectl --kubeconfig $spoke.kubeconfig -n %[1]s get deployment %[1]s -o jsonpath="$spoke {..image}{'\n'}"
done`, s.app)
}

var spokes = []string{"spoke-1", "spoke-2", "spoke-3"}

func meet(s *stage) {
	s.say("Each spoke's agent has dialled the hub over gRPC, with a certificate of its own.",
		"The commands below run in the lab's folder, with KUBECONFIG=hub.kubeconfig.")
	s.await("all three clusters are connected and fresh", s.fresh(true, spokes...))
	s.run("towline get clusters")
}

func ship(s *stage) {
	s.app = "orders"
	s.place(examples.Orders)
	s.say("The workload goes into Git.")
	s.run("cp -r orders repo/ && git -C repo add orders && git -C repo commit -q -m 'Add orders'")
	s.say("On the hub, a Placement says where it runs, and a FleetApplication says what.")
	s.run(`sed -e '/^ *#/d' -e 's/ #.*//' orders.yaml`)
	s.run(`sed "s|REPO_URL|$(cat repo.url)|" orders.yaml | kubectl apply -f -`)
	s.run("towline status orders -n demo --timeout 3m")
	s.check("the hub counts three healthy clusters", s.summary(v1alpha1.Summary{Selected: 3, Updated: 3, Healthy: 3}))
	s.say("Each spoke got an Application, which its own Argo CD synced.")
	s.run("kubectl --kubeconfig spoke-2.kubeconfig -n argocd get applications")
	s.run(showPods)
	s.check("every spoke runs orders:1.0", s.runs(oldImage, spokes...))
}

func cut(s *stage) {
	untouched := s.samePods(away)
	s.say("The link between spoke-2 and the hub goes down. Both ends notice within 30 s.")
	s.run("towline-lab cut spoke-2 --dir .")
	s.await("the hub calls spoke-2 stale: not healthy, and not failed",
		s.fresh(false, away), s.summary(v1alpha1.Summary{Selected: 3, Updated: 3, Healthy: 2, Stale: 1}))
	s.run("towline get clusters")
	s.run("towline status orders -n demo")
	s.say("The spoke has its own view, for whoever is on that side of the cut.")
	s.await("spoke-2 says that it has lost the hub", s.hubLink(away, "Stale"))
	s.run(showLink)
	s.run(showPods)
	s.check("spoke-2 runs the same Pods as before the cut", untouched, s.runs(oldImage, away))
}

func edit(s *stage) {
	untouched := s.samePods(away)
	s.say("A new image goes out. The cluster that is away does not hold up the others.")
	s.run(`kubectl -n demo patch fleetapplication orders --type merge \
  -p '{"spec":{"template":{"spec":{"source":{"kustomize":{"images":["` + newImage + `"]}}}}}}'`)
	s.await("spoke-1 and spoke-3 run orders:1.1, and the hub counts two updated",
		s.runs(newImage, "spoke-1", "spoke-3"), s.summary(v1alpha1.Summary{Selected: 3, Updated: 2, Healthy: 2, Stale: 1}))
	s.run("towline get apps -n demo")
	s.run(s.showImages())
	s.check("spoke-2 still runs orders:1.0, in the same Pods", untouched, s.runs(oldImage, away))
}

func heal(s *stage) {
	s.say("The link returns. The agent says what it holds, and the hub sends what differs.")
	s.run("towline-lab heal spoke-2 --dir .")
	s.await("both ends say that the link is back", s.fresh(true, away), s.hubLink(away, "Connected"))
	s.await("spoke-2 has caught up on the edit that it missed",
		s.runs(newImage, spokes...), s.summary(v1alpha1.Summary{Selected: 3, Updated: 3, Healthy: 3}))
	s.run(s.showImages())
	s.run("towline status orders -n demo")
}

func remove(s *stage) {
	s.say("A lost link removed nothing. That takes an order, which each cluster confirms.")
	s.run("towline delete orders -n demo --yes")
	s.await("the app is gone from the hub, and its workload from every spoke", s.removed(spokes...))
}
