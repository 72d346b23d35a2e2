package inventory

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	maxSources  = 20
	digestBytes = 8
	// framingBytes is kept free for the digest, and for the tags and lengths around the status.
	framingBytes = 64
)

// spec names every field that may leave the cluster, so that one which a later Argo CD adds cannot leak.
type spec struct {
	Project        string
	Source         *source
	Sources        []source
	SourceHydrator struct{ DrySource *source }
	Destination    struct{ Name, Server, Namespace string }
	SyncPolicy     struct {
		Automated *struct {
			Enabled         *bool
			Prune, SelfHeal bool
		}
	}
}

type source struct{ RepoURL, TargetRevision, Path, Chart, Ref string }

// applicationOf returns what may be told of an Application, in at most wire.MaxApplicationBytes.
func applicationOf(live *argo.Application) *pb.Application {
	var s spec
	_ = json.Unmarshal(live.Spec, &s) // as much as is well formed
	whole := &pb.Application{
		Name: live.Name, Project: name(cmp.Or(s.Project, "default")),
		Destination: text(cmp.Or(s.Destination.Name, withoutCredentials(s.Destination.Server))), Namespace: name(s.Destination.Namespace),
	}
	if only := cmp.Or(s.SourceHydrator.DrySource, s.Source); only != nil && len(s.Sources) == 0 {
		s.Sources = []source{*only}
	}
	for _, from := range first(s.Sources, maxSources) {
		whole.Sources = append(whole.Sources, &pb.Source{
			RepoUrl: text(withoutCredentials(from.RepoURL)), TargetRevision: name(from.TargetRevision),
			Path: text(from.Path), Chart: name(from.Chart), Ref: name(from.Ref),
		})
	}
	if auto := s.SyncPolicy.Automated; auto != nil && (auto.Enabled == nil || *auto.Enabled) {
		whole.Automation = &pb.Automation{Prune: auto.Prune, SelfHeal: auto.SelfHeal}
	}
	whole.Status = statusOf(live.Status, wire.MaxApplicationBytes-proto.Size(whole)-framingBytes)
	return whole
}

// entryOf takes a trimmed Application, whose fingerprint stands for the resources that it no longer has.
func entryOf(live *argo.Application) *pb.Entry {
	whole := applicationOf(live)
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(whole) // its strings are valid UTF-8
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(encoded, live.Status.Fingerprint))
	status := whole.Status
	entry := &pb.Entry{
		Name: whole.Name, Digest: hex.EncodeToString(sum[:digestBytes]), Project: whole.Project,
		Sync: status.Sync, Health: status.Health, Message: wire.Clip(trouble(status), wire.MaxNoteBytes),
	}
	if len(status.Revisions) > 0 {
		entry.Revision = status.Revisions[0]
	}
	if phase := status.Operation.GetPhase(); phase != "Succeeded" {
		entry.Operation = phase
	}
	return entry
}

// trouble is the most telling thing that is wrong, if anything is.
func trouble(status *pb.ApplicationStatus) string {
	for _, c := range status.Conditions {
		if strings.HasSuffix(c.Type, "Error") {
			return c.Message
		}
	}
	if phase := status.Operation.GetPhase(); phase == "Failed" || phase == "Error" {
		return status.Operation.Message
	}
	for _, r := range status.Resources {
		if r.Health == "Degraded" {
			return strings.TrimSuffix(r.Kind+"/"+r.Name+" is degraded: "+r.Message, ": ")
		}
	}
	return ""
}

// withoutCredentials drops a URL's user, password and query. It does not parse it, since Git takes forms that are no
// URL, and people leave passwords unescaped.
func withoutCredentials(url string) string {
	scheme := ""
	if before, after, found := strings.Cut(url, "://"); found && !strings.ContainsAny(before, ":@?#") {
		scheme, url = before+"://", after
	}
	at, query := strings.LastIndex(url, "@"), strings.IndexAny(url, "?#")
	switch {
	case query >= 0 && query < at:
		return scheme + "…" // either side of the @ may be the secret
	case query >= 0:
		url = url[:query]
	}
	if at >= 0 && url[:at] != "git" {
		url = url[at+1:]
	}
	return scheme + url
}

func name(s string) string { return wire.Clip(s, wire.MaxNameBytes) }
func text(s string) string { return wire.Clip(s, wire.MaxTextBytes) }
func word(s string) string { return wire.Clip(s, wire.MaxWordBytes) }

func first[T any](items []T, limit int) []T { return items[:min(len(items), limit)] }
