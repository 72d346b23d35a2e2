// Package demo shows Towline at work in a lab. It runs the commands that it prints, and checks what it claims.
package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

// Lab is the fleet that the scenes need.
var Lab = lab.Options{Spokes: 3, HubReplicas: 1, CertLifetime: 24 * time.Hour}

// Opening is for before the lab starts, and Closing for after it has stopped.
const (
	Opening = `Starting a hub and three spokes on this machine. Kubernetes, Argo CD and Towline are real.
OCM's controllers and the kubelet are stand-ins, so no container runs. Ctrl-C stops it all.`
	Closing = `Every claim held, and the lab is stopped.
To try it by hand, follow docs/tutorial.md.`
)

// A scene starts from what the one before it left.
type scene struct {
	title string
	play  func(*stage)
}

var scenes = []scene{
	{"Meet the fleet", meet},
	{"Ship an app", ship},
	{"Cut a link", cut},
	{"Edit the app while a cluster is away", edit},
	{"Heal the link", heal},
	{"Remove the app", remove},
	{"Ship an app in waves", stageWaves},
	{"Push a good commit", goodCommit},
	{"Push a bad commit", badCommit},
}

// Play runs every scene in the lab in dir. It stops at the first command that fails or claim that does not hold.
func Play(ctx context.Context, dir string, out io.Writer) error {
	s, err := newStage(ctx, dir, out)
	if err != nil {
		return err
	}
	for i, scene := range scenes {
		s.heading(fmt.Sprintf("%d/%d  %s", i+1, len(scenes), scene.title))
		if scene.play(s); s.err != nil {
			return fmt.Errorf("scene %q: %w", scene.title, s.err)
		}
	}
	return nil
}
