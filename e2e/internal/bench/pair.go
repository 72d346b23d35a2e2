package bench

import (
	"context"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

const realSpoke = "spoke-1"

// pair is a hub and one real spoke.
type pair struct {
	// viaOCM makes ManifestWorks the subject, in Towline's place.
	viaOCM bool
	sample sample

	towline, floor, subject *route
}

func pairSuites(o Options) []suite {
	one := lab.Options{Spokes: 1, HubReplicas: 1, CertLifetime: 24 * time.Hour}
	work := func(p *pair) []step {
		return []step{
			{"sync one app with real Argo CD", p.begin},
			{"time new apps", p.timeNewApps},
			{"time edits", p.timeEdits},
			{"time status changes", p.timeStatusChanges},
			{"time the return from a cut", p.timeCut},
			{"time a burst of status changes", p.timeStatusBurst},
			{"read memory", p.readMemory},
		}
	}
	own, scaled := &pair{}, &pair{}
	suites := []suite{{name: "pair", lab: one, steps: append(work(own), step{"watch a quiet lab", own.watchQuiet})}}
	if o.OCMBin != "" {
		withOCM := one
		withOCM.OCMBin = o.OCMBin
		suites = append(suites, suite{name: "pair", lab: withOCM, steps: work(&pair{viaOCM: true})})
	}
	return append(suites, suite{name: "apps", lab: one, steps: []step{
		{"sync one app with real Argo CD", scaled.begin},
		{"grow to ten times the apps", scaled.scaleApps},
	}})
}

func (p *pair) begin(r *rig, ctx context.Context) ([]Figure, error) {
	example, err := r.prepareExample(ctx)
	if err != nil {
		return nil, err
	}
	if p.towline, err = r.towlineRoute(ctx, example); err != nil {
		return nil, err
	}
	if err := p.replaceArgoCD(ctx, r); err != nil {
		return nil, err
	}
	if p.floor, err = r.floorRoute(ctx, p.sample); err != nil {
		return nil, err
	}
	if p.subject = p.towline; p.viaOCM {
		p.subject, err = r.manifestWorkRoute(ctx, p.sample)
	}
	return nil, err
}

// result returns figures as they are or, if they are ManifestWork's, as the peers of Towline's.
func (p *pair) result(figures ...Figure) []Figure {
	for i, f := range figures {
		if p.viaOCM {
			figures[i] = Figure{Name: f.Name, Peer: &f.Value}
		}
	}
	return figures
}
