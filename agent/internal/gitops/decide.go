package gitops

import "fmt"

const (
	layerSubscription = "Subscription"
	layerPlan         = "InstallPlan"
	layerCSV          = "ClusterServiceVersion"
	layerInstance     = "Instance"
	layerController   = "Controller"
	layerAccess       = "Access"
)

// verdict is how one layer stands, and the write that would move it on. The zero value is a layer that does not apply.
type verdict struct {
	layer                    string
	ready                    bool
	reason, version, message string
	next                     step
}

type step int

const (
	nothing step = iota
	subscribe
	approve
	createInstance
	labelNamespaces
)

func ready(reason, format string, args ...any) verdict {
	return verdict{ready: true, reason: reason, message: fmt.Sprintf(format, args...)}
}

func notReady(reason, format string, args ...any) verdict {
	return verdict{reason: reason, message: fmt.Sprintf(format, args...)}
}

func (v verdict) at(version string) verdict {
	v.version = version
	return v
}

func (v verdict) then(next step) verdict {
	v.next = next
	return v
}

// decide judges the layers that apply, from the bottom up.
func decide(o Options, s *state) (verdicts []verdict) {
	for _, layer := range []struct {
		name  string
		judge func(Options, *state) verdict
	}{
		{layerSubscription, judgeSubscription}, {layerPlan, judgePlan}, {layerCSV, judgeCSV},
		{layerInstance, judgeInstance}, {layerController, judgeController}, {layerAccess, judgeAccess},
	} {
		v := layer.judge(o, s)
		if err := s.unread[layer.name]; err != nil {
			v = notReady("Unreadable", "%v", err)
		}
		if len(s.unread) > 0 && (v.next == subscribe || v.next == createInstance) {
			v = notReady("Waiting", "nothing is created until every layer can be read")
		}
		if v.reason != "" {
			v.layer = layer.name
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}
