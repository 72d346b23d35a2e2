package bench

import (
	"time"

	"towline.io/towline/e2e/internal/lab"
)

func pairSuites(Options) []suite {
	return []suite{{
		name: "pair",
		lab:  lab.Options{Spokes: 1, HubReplicas: 1, CertLifetime: 24 * time.Hour},
		steps: []step{
			{"ship the apps", (*rig).shipApps},
			{"time edits", (*rig).timeEdits},
			{"count the writes of a quiet lab", (*rig).countQuietWrites},
			{"read memory", (*rig).readMemory},
		},
	}}
}
