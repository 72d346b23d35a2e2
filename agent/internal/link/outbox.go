package link

import (
	"cmp"
	"sync"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// Outbox holds the newest report of each app, and knows which of them the hub has yet to hear.
// None of its methods waits for the link. A message must not be changed once it is handed over.
type Outbox struct {
	wake chan struct{}

	mu           sync.Mutex
	reports      map[string]*pb.Report
	unsent       map[string]*pb.Report // nil stands for a dropped app
	argocd       *pb.ArgoCD
	installation *pb.Installation
	standing     *pb.Standing
	settings     *pb.SettingsReport
	sources      []Source
	// news has the parts of the next status that are not about an app.
	news   *pb.Status
	reopen bool
}

// Source keeps its own part of the status. It calls Outbox.Wake when that changes.
type Source interface {
	// Snapshot adds what a Hello needs, and starts over: nothing else counts as sent.
	Snapshot(*pb.Status)
	// Next adds about wire.BatchBytes of what is unsent, and reports whether there is more.
	Next(*pb.Status) (more bool)
}

// NewOutbox returns an empty outbox.
func NewOutbox() *Outbox {
	return &Outbox{wake: make(chan struct{}, 1), reports: map[string]*pb.Report{}, unsent: map[string]*pb.Report{}}
}

// Put keeps a report, and sends it if it has changed.
func (o *Outbox) Put(report *pb.Report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !proto.Equal(o.reports[report.GetApp()], report) {
		o.reports[report.GetApp()] = report
		o.queue(report.GetApp(), report)
	}
}

// Repeat sends an app's report again.
func (o *Outbox) Repeat(app string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if report := o.reports[app]; report != nil {
		o.queue(app, report)
	}
}

// Answer sends a report about an app that the agent does not hold, and so does not keep it.
func (o *Outbox) Answer(report *pb.Report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unsent) < 2*wire.MaxApps {
		o.queue(report.GetApp(), report)
	}
}

// Drop forgets an app, and tells the hub so.
func (o *Outbox) Drop(app string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.reports, app)
	o.queue(app, nil)
}

// SetArgoCD keeps the state of Argo CD, and sends it if it has changed, which it also reports.
func (o *Outbox) SetArgoCD(state *pb.ArgoCD) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if proto.Equal(o.argocd, state) {
		return false
	}
	o.argocd, o.announce().Argocd = state, state
	return true
}

// SetInstallation keeps the layers of Argo CD, and sends them if they have changed.
func (o *Outbox) SetInstallation(layers *pb.Installation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !proto.Equal(o.installation, layers) {
		o.installation, o.announce().Installation = layers, layers
	}
}

// SetStanding keeps how the agent stands towards the hub's settings, and sends that if it has changed.
func (o *Outbox) SetStanding(standing *pb.Standing) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !proto.Equal(o.standing, standing) {
		o.standing, o.announce().Standing = standing, standing
	}
}

// SetSettings keeps how Argo CD's settings stand, and sends that if it has changed.
func (o *Outbox) SetSettings(report *pb.SettingsReport) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !proto.Equal(o.settings, report) {
		o.settings, o.announce().ArgocdSettings = report, report
	}
}

// Count returns how many of the kept reports match.
func (o *Outbox) Count(match func(*pb.Report) bool) (n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, report := range o.reports {
		if match(report) {
			n++
		}
	}
	return n
}

// Reconciling is what was last said of Argo CD.
func (o *Outbox) Reconciling() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.argocd.GetReconciling()
}

// Attach adds a source. Sources are sent after the apps' reports.
func (o *Outbox) Attach(source Source) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sources = append(o.sources, source)
}

// Released answers this stream's Release. A later stream is asked again.
func (o *Outbox) Released() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.announce().Released = true
}

func (o *Outbox) announce() *pb.Status {
	if o.news == nil {
		o.news = &pb.Status{}
	}
	o.Wake()
	return o.news
}

// Reopen ends the current stream, if any, so that the hub gets a new Hello and sends its orders again.
func (o *Outbox) Reopen() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reopen = true
	o.Wake()
}

// Snapshot returns the complete status, which from then on counts as sent.
func (o *Outbox) Snapshot() *pb.Status {
	o.mu.Lock()
	defer o.mu.Unlock()
	status := &pb.Status{
		Argocd: o.argocd, Installation: o.installation, Standing: o.standing, ArgocdSettings: o.settings,
		Reports: make([]*pb.Report, 0, len(o.reports)),
	}
	for _, report := range o.reports {
		status.Reports = append(status.Reports, report)
	}
	for _, source := range o.sources {
		source.Snapshot(status)
	}
	o.Wake()
	clear(o.unsent)
	o.news, o.reopen = nil, false
	return status
}

// next takes about wire.BatchBytes of what is unsent. It returns nil if there is nothing.
func (o *Outbox) next() (*pb.Status, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.reopen {
		return nil, errReopen
	}
	status, size := cmp.Or(o.news, &pb.Status{}), 0
	o.news = nil
	for app, report := range o.unsent {
		if size += len(app) + proto.Size(report); size > wire.BatchBytes && len(status.Reports)+len(status.Dropped) > 0 {
			o.Wake()
			return status, nil
		}
		if report == nil {
			status.Dropped = append(status.Dropped, app)
		} else {
			status.Reports = append(status.Reports, report)
		}
		delete(o.unsent, app)
	}
	for _, source := range o.sources {
		if source.Next(status) {
			o.Wake()
		}
	}
	if proto.Size(status) == 0 {
		return nil, nil
	}
	return status, nil
}

func (o *Outbox) queue(app string, report *pb.Report) {
	o.unsent[app] = report
	o.Wake()
}

// Wake has whatever is unsent looked for.
func (o *Outbox) Wake() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}
