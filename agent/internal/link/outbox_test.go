package link

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

func TestOutboxSendsOnlyTheNewestChange(t *testing.T) {
	report := func(app, message string) *pb.Report { return &pb.Report{App: app, Message: message} }
	only := func(r *pb.Report) *pb.Status { return &pb.Status{Reports: []*pb.Report{r}} }
	up := &pb.ArgoCD{Reconciling: true}
	o := NewOutbox()
	for _, step := range []struct {
		name string
		do   func()
		want *pb.Status
	}{
		{"two reports", func() { o.Put(report("a", "1")); o.Put(report("a", "2")) }, only(report("a", "2"))},
		{"the same again", func() { o.Put(report("a", "2")) }, nil},
		{"a repeat", func() { o.Repeat("a"); o.Repeat("unknown") }, only(report("a", "2"))},
		{"an answer", func() { o.Answer(report("b", "full")) }, only(report("b", "full"))},
		{"a drop after a report", func() { o.Put(report("c", "1")); o.Drop("c") }, &pb.Status{Dropped: []string{"c"}}},
		{"Argo CD", func() { o.SetArgoCD(up) }, &pb.Status{Argocd: up}},
		{"Argo CD unchanged", func() { o.SetArgoCD(&pb.ArgoCD{Reconciling: true}) }, nil},
		{"what a Hello had", func() { o.Put(report("a", "3")); o.Snapshot() }, nil},
	} {
		step.do()
		if got, err := o.next(); err != nil || !proto.Equal(got, step.want) {
			t.Errorf("%s: got %v and %v, want %v", step.name, got, err, step.want)
		}
	}
	if got, want := o.Snapshot(), (&pb.Status{Argocd: up, Reports: []*pb.Report{report("a", "3")}}); !proto.Equal(got, want) {
		t.Errorf("snapshot: got %v, want %v", got, want)
	}
}

func TestOutboxSplitsABacklogAndLosesNothing(t *testing.T) {
	o := NewOutbox()
	for i := range wire.MaxApps {
		o.Put(&pb.Report{App: fmt.Sprint("shop/", i), Message: strings.Repeat("x", wire.MaxTextBytes)})
	}
	sent := map[string]bool{}
	for len(o.wake) > 0 {
		<-o.wake
		status, _ := o.next()
		if size := proto.Size(status); size > wire.BatchBytes {
			t.Errorf("a message of %d bytes", size)
		}
		for _, report := range status.GetReports() {
			sent[report.GetApp()] = true
		}
	}
	if len(sent) != wire.MaxApps {
		t.Errorf("sent %d reports of %d", len(sent), wire.MaxApps)
	}
}
