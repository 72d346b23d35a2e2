// Package gitops reports a cluster's Argo CD layer by layer, and installs the missing layers if it is asked to.
// It deletes nothing, and changes no Subscription, OperatorGroup or instance.
package gitops

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// Most of these kinds may be absent and all change rarely, so the agent looks now and then, and keeps no cache.
const (
	firstPause   = time.Second
	longestPause = 30 * time.Second
)

// maxWord bounds a reason or a version in a FleetCluster.
const maxWord = 64

// Installation is a cluster's Argo CD.
type Installation struct {
	options   Options
	resources resources
	report    func(*pb.Installation)
	log       *slog.Logger
	last      []verdict
}

// New returns an Installation that calls report whenever a layer changes.
func New(clients *kube.Clients, options Options, report func(*pb.Installation), log *slog.Logger) *Installation {
	return &Installation{options: options, resources: newResources(clients), report: report, log: log}
}

// Run works until the context ends.
func (in *Installation) Run(ctx context.Context) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if in.reconcile(ctx) {
			pause = firstPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// reconcile reports whether a layer has moved on. A message that only changes its wording does not count.
func (in *Installation) reconcile(ctx context.Context) (moved bool) {
	work, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	s := in.resources.observe(work, in.options)
	verdicts := decide(in.options, s)
	for i := range verdicts {
		v := &verdicts[i]
		if err := in.resources.act(work, in.options, s, v.next); err != nil {
			v.reason, v.message = "WriteFailed", err.Error()
		}
		v.next = nothing
		v.reason, v.version, v.message = wire.Clip(v.reason, maxWord), wire.Clip(v.version, maxWord), judge.Clean(v.message)
	}
	if ctx.Err() != nil || slices.Equal(verdicts, in.last) {
		return false
	}
	moved = !slices.EqualFunc(verdicts, in.last, func(a, b verdict) bool { return a.layer == b.layer && a.reason == b.reason })
	in.publish(verdicts)
	return moved
}

func (in *Installation) publish(verdicts []verdict) {
	layers := &pb.Installation{}
	for _, v := range verdicts {
		layers.Components = append(layers.Components, &pb.Component{Name: v.layer, Ready: v.ready, Reason: v.reason, Version: v.version, Message: v.message})
		if !slices.Contains(in.last, v) {
			in.log.Info("layer of Argo CD", "layer", v.layer, "ready", v.ready, "reason", v.reason, "version", v.version, "message", v.message)
		}
	}
	in.last = verdicts
	in.report(layers)
}
