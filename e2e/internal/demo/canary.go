package demo

import (
	"fmt"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/manifests/examples"
)

const (
	payments = "registry.example.com/payments"
	canary   = "spoke-1"
)

var others = []string{"spoke-2", "spoke-3"}

func stageWaves(s *stage) {
	s.app = "payments"
	s.place(examples.Canary)
	s.say("The next app has waves and a check. A label makes spoke-1 its canary.")
	s.run("kubectl label managedcluster spoke-1 ring=canary")
	s.run("cp -r payments repo/ && git -C repo add payments && git -C repo commit -q -m 'Add payments'")
	s.run(`sed -n -e '/^ *#/d' -e 's/ #.*//' -e '/rollout:/,$p' canary.yaml`)
	s.run(`sed "s|REPO_URL|$(cat repo.url)|" canary.yaml | kubectl apply -f -`)
	s.run("towline status payments -n demo --timeout 3m")
	s.check("every spoke runs payments:1.0", s.runs(payments+":1.0", spokes...))
}

func goodCommit(s *stage) {
	s.say("A commit goes to the canary alone. The others follow once it has been healthy for 10 s.")
	s.run(commitTag("1.1"))
	s.await("the canary runs payments:1.1, and the others still 1.0", s.runs(payments+":1.1", canary), s.runs(payments+":1.0", others...))
	s.run(s.showImages())
	s.run("towline status payments -n demo --timeout 3m")
	s.check("revision 2 has passed every wave", s.rollout(2, v1alpha1.PhaseCompleted), s.runs(payments+":1.1", spokes...))
}

func badCommit(s *stage) {
	untouched := []fact{s.samePods(others[0]), s.samePods(others[1]), s.runs(payments+":1.1", others...)}
	s.say("This image starts and is ready, so Argo CD calls it Synced and Healthy. But it answers 500.")
	s.run(commitTag("1.2-http-500"))
	s.await("the canary has failed its check, and revision 3 is rolled back", s.rollout(3, v1alpha1.PhaseRolledBack, canary, "answered 500"))
	s.await("the canary is healthy on payments:1.1 again",
		s.runs(payments+":1.1", canary), s.summary(v1alpha1.Summary{Selected: 3, Updated: 3, Healthy: 3}))
	s.check("the others run the same Pods as before the commit", untouched...)
	s.say("The app stays stalled, and its status exits 1, until somebody mends the commit.")
	s.run("! towline status payments -n demo")
	s.run("towline history payments -n demo")
	s.run("kubectl -n demo events --for fleetapplication/payments --types Warning")
}

// commitTag is a command that commits another tag of the image, and has the hub look at once.
func commitTag(tag string) string {
	return fmt.Sprintf(`sed 's|/payments:.*|/payments:%[1]s|' payments/deployment.yaml > repo/payments/deployment.yaml
git -C repo commit -q -a -m 'Run payments %[1]s'
towline refresh payments -n demo --sources-only`, tag)
}

// rollout is true if the rollout of a revision is in a phase, with a message that has each fragment.
func (s *stage) rollout(revision int64, phase v1alpha1.Phase, fragments ...string) fact {
	return func() error {
		var app v1alpha1.FleetApplication
		if err := s.clusters[hub].Get(s.ctx, s.appKey(), &app); err != nil {
			return err
		}
		r := app.Status.Rollout
		holds := r != nil && r.Revision == revision && r.Phase == phase
		for _, fragment := range fragments {
			holds = holds && strings.Contains(r.Message, fragment)
		}
		if !holds {
			return fmt.Errorf("the rollout is %+v", r)
		}
		return nil
	}
}
