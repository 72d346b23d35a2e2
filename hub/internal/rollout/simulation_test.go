package rollout

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var onlySeed = flag.Int("seed", -1, "run only this history")

const (
	histories    = 2000
	faultySteps  = 80
	settleRounds = 200
)

// simulation plays the clusters, the repository and the operator against the real planner.
type simulation struct {
	*world
	random *rand.Rand
	agents map[string]*agent
	// bad has the orders, as describeOrder gives them, that never become healthy.
	bad     map[string]bool
	commits int
	// plan is the planner's pass, which a test of the simulation itself may tamper with.
	plan func(*simulation)
}

// agent is a cluster's side of the stream.
type agent struct {
	order *towlinev1.Order
	// reports are all that it has made, so that an old one can arrive late or again.
	reports []v1alpha1.AppStatus
}

func TestSimulatedHistories(t *testing.T) {
	for seed := range histories {
		if *onlySeed >= 0 && seed != *onlySeed {
			continue
		}
		if err := simulate(t, seed, func(s *simulation) { s.pass() }); err != nil {
			t.Fatalf("%v\nrepeat with: -run %s -seed %d", err, t.Name(), seed)
		}
	}
}

// Each bug is planted around the planner, by changing what it is told.
func TestTheSimulationCatchesPlantedBugs(t *testing.T) {
	for bug, plan := range map[string]func(*simulation){
		"old health counts": func(s *simulation) {
			s.passOver(func(name string, report *v1alpha1.AppStatus, _ *bool) {
				if a := s.ledger.Members[name]; a != nil && report != nil {
					report.Sequence = a.Sequence
				}
			})
		},
		"a stale cluster counts as fresh": func(s *simulation) {
			s.passOver(func(_ string, _ *v1alpha1.AppStatus, fresh *bool) { *fresh = true })
		},
		"soak is skipped": func(s *simulation) {
			s.passOver(func(_ string, report *v1alpha1.AppStatus, _ *bool) {
				if report != nil {
					report.Soaked = true
				}
			})
		},
		"maxConcurrent is ignored": func(s *simulation) {
			spec := s.app.Spec.Rollout
			s.app.Spec.Rollout = spec.DeepCopy()
			for i := range spec.Waves {
				s.app.Spec.Rollout.Waves[i].MaxConcurrent = nil
			}
			s.pass()
			s.app.Spec.Rollout = spec
		},
	} {
		caught := false
		for seed := 0; seed < histories && !caught; seed++ {
			if err := simulate(t, seed, plan); err != nil {
				t.Logf("%s: seed %d: %v", bug, seed, err)
				caught = true
			}
		}
		if !caught {
			t.Errorf("no history noticed that %s", bug)
		}
	}
}

// passOver plans from a distorted view of the clusters.
func (s *simulation) passOver(distort func(name string, report *v1alpha1.AppStatus, fresh *bool)) {
	for name, c := range s.clusters {
		truth := *c
		defer func() { *c = truth }()
		if c.Fleet = c.Fleet.DeepCopy(); s.ledger != nil {
			distort(name, c.App("shop/orders"), &c.Fresh)
		}
	}
	s.pass()
}

func simulate(t *testing.T, seed int, plan func(*simulation)) error {
	s := &simulation{world: newWorld(t), random: rand.New(rand.NewPCG(uint64(seed), 0)), agents: map[string]*agent{}, bad: map[string]bool{}, plan: plan}
	s.edit("{{ .cluster.labels.tier }}")
	s.app.Spec.Rollout = s.randomRollout()
	for range 3 + s.random.IntN(8) {
		s.addCluster()
	}
	for step := range faultySteps {
		s.disturb()
		if err := s.checkedPass(); err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
	}
	return s.settle()
}

func (s *simulation) chance(percent int) bool { return s.random.IntN(100) < percent }

func pick[T any](s *simulation, from ...T) T { return from[s.random.IntN(len(from))] }

func (s *simulation) randomRollout() *v1alpha1.Rollout {
	amount := func(from ...string) *intstr.IntOrString {
		if text := pick(s, from...); text != "" {
			return new(intstr.Parse(text))
		}
		return nil
	}
	waves := []v1alpha1.Wave{
		{Name: "canary", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"ring": "canary"}}},
		{Name: "early", Size: amount("1", "2", "30%")},
		{Name: "rest"},
	}
	for i := range waves {
		w := &waves[i]
		w.MaxConcurrent, w.MaxFailures, w.MaxOffline = amount("", "1", "50%"), amount("", "", "1", "34%"), amount("", "0", "1", "100%")
		w.Approval = pick(s, "", "", v1alpha1.ApprovalManual)
		if s.chance(40) {
			w.Soak = &metav1.Duration{Duration: time.Minute}
		}
	}
	return &v1alpha1.Rollout{Waves: waves, OnFailure: pick(s, "", "", v1alpha1.FailureHalt)}
}

func (s *simulation) addCluster() {
	name := fmt.Sprintf("c%02d", len(s.clusters))
	s.join(name).Managed.Labels = map[string]string{"tier": "t0", "ring": pick(s, "canary", "", "")}
	s.agents[name] = &agent{}
}

func (s *simulation) commit(bad bool) {
	s.commits++
	s.head = Resolution{Pin: fmt.Sprint("n", s.commits)}
	s.bad["t0@"+s.head.Pin], s.bad["t1@"+s.head.Pin] = bad, bad || s.chance(10)
}

// disturb makes one thing happen, after which some agents do a little work.
func (s *simulation) disturb() {
	s.now = s.now.Add(time.Duration(1+s.random.IntN(10)) * time.Second)
	name := pick(s, s.names()...)
	switch c, roll := s.clusters[name], s.random.IntN(100); {
	case roll < 5:
		s.commit(s.chance(35))
	case roll < 9:
		s.label(name, "ring", pick(s, "canary", ""))
	case roll < 13:
		s.label(name, "tier", pick(s, "t0", "t1"))
	case roll < 16:
		for range pick(s, 1, 1, 3) {
			s.addCluster()
		}
	case roll < 22:
		c.Fresh = false
	case roll < 40:
		c.Fresh = true
	case roll < 48:
		if reports := s.agents[name].reports; len(reports) > 0 {
			c.Fleet.Status.Apps = []v1alpha1.AppStatus{pick(s, reports...)}
		}
	case roll < 50:
		s.restartHub()
	case roll < 75:
		s.operate()
	}
	for _, name := range s.names() {
		if s.chance(70) {
			s.work(name)
		}
	}
}

// restartHub keeps only what storage keeps.
func (s *simulation) restartHub() {
	if s.ledger == nil {
		return
	}
	stored, err := ledger.Encode(s.ledger)
	if err == nil {
		s.ledger, err = ledger.Decode(stored)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// operate approves a wave that waits, and now and then aborts or retries.
func (s *simulation) operate() {
	switch r := s.app.Status.Rollout; {
	case r == nil:
	case r.Phase == v1alpha1.PhaseAwaitingApproval:
		s.annotate(v1alpha1.AnnotationPromote, r.Gate)
	case s.chance(4):
		s.annotate(v1alpha1.AnnotationAbort, r.ID)
	case s.chance(10):
		s.annotate(v1alpha1.AnnotationRetry, r.ID)
	}
}

// work has a connected agent take its order, or else get one step further with it.
func (s *simulation) work(name string) {
	a, c := s.agents[name], s.clusters[name]
	if !c.Fresh || s.ledger == nil || s.ledger.Members[name] == nil {
		return
	}
	report := v1alpha1.AppStatus{Name: "shop/orders", Epoch: s.ledger.Epoch, Sequence: s.ledger.Members[name].Sequence}
	switch {
	case a.order.GetVersion().GetSequence() < report.Sequence:
		a.order, _ = s.ledger.Order(name)
		report.State = v1alpha1.AppProgressing
	case s.bad[describeOrder(a.order)]:
		report.State = v1alpha1.AppFailed
	default:
		report.State, report.Soaked = v1alpha1.AppHealthy, a.reports[len(a.reports)-1].State == v1alpha1.AppHealthy
	}
	if len(a.reports) == 0 || a.reports[len(a.reports)-1] != report {
		a.reports = append(a.reports, report)
	}
	c.Fleet.Status.Apps = []v1alpha1.AppStatus{report}
}

// settle ends the faults, pushes a good commit, and expects the whole fleet to reach it.
func (s *simulation) settle() error {
	for _, c := range s.clusters {
		c.Fresh = true
	}
	s.commit(false)
	s.bad["t1@"+s.head.Pin] = false
	for range settleRounds {
		s.now = s.now.Add(time.Second)
		switch r := s.app.Status.Rollout; {
		case r != nil && r.Phase == v1alpha1.PhaseAwaitingApproval:
			s.annotate(v1alpha1.AnnotationPromote, r.Gate)
		case r != nil && r.Phase == v1alpha1.PhaseStalled && r.Waves[0].Clusters == 0:
			s.label("c00", "ring", "canary")
		}
		for _, name := range s.names() {
			s.work(name)
		}
		if err := s.checkedPass(); err != nil {
			return fmt.Errorf("while settling: %w", err)
		}
		behind := slices.ContainsFunc(s.names(), func(name string) bool {
			return s.given(name) != s.clusters[name].Managed.Labels["tier"]+"@"+s.head.Pin
		})
		if !behind && s.app.Status.Conditions[0].Status == metav1.ConditionTrue {
			if s.pass().Changed {
				return fmt.Errorf("a settled fleet still changes the ledger")
			}
			return nil
		}
	}
	return fmt.Errorf("no convergence: %+v %+v", s.app.Status.Rollout, s.app.Status.Conditions[0])
}
