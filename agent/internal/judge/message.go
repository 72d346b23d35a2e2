package judge

import (
	"regexp"
	"strings"

	"towline.io/towline/internal/redact"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// clue ties fragments of Argo CD's messages to a layer. Messages are no API, so every lookup has a fallback.
type clue struct {
	layer     pb.Layer
	fragments []string
}

var (
	project = clue{pb.Layer_LAYER_PROJECT, []string{
		"referencing project", "not permitted in project", "allowed destinations", "not allowed to use project",
	}}
	permission = clue{pb.Layer_LAYER_PERMISSION, []string{
		"is forbidden: user", "no matching service account", "is not managed", "can not be managed when in namespaced mode",
	}}
	repository = clue{pb.Layer_LAYER_REPOSITORY, []string{
		"failed to connect to repo server", "code = unavailable", "failed to list refs", "failed to fetch", "failed to checkout",
		"failed to initialize repository", "error fetching chart", "authentication required", "authorization failed",
		"repository not found", "repository not accessible", "ssh: handshake failed", "x509:", "unable to resolve", "invalid revision",
	}}

	specLayers       = []clue{project, repository}
	comparisonLayers = []clue{
		project,
		{pb.Layer_LAYER_RENDER, []string{"app path does not exist", "failed to unmarshal", "helm template", "kustomize build"}},
		permission,
		{pb.Layer_LAYER_APPLY, []string{"failed to load live state", "failed to compare desired state"}},
		{pb.Layer_LAYER_WORKLOAD, []string{"error setting app health"}},
		repository,
	}
	syncLayers = []clue{project, permission, {pb.Layer_LAYER_CONFLICT, []string{"shared resource found"}}}
)

func layerOf(message string, clues []clue, fallback pb.Layer) pb.Layer {
	message = strings.ToLower(message)
	for _, c := range clues {
		for _, fragment := range c.fragments {
			if strings.Contains(message, fragment) {
				return c.layer
			}
		}
	}
	return fallback
}

// rewrites remove credentials, and whatever differs between two occurrences of one failure.
var rewrites = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(://)[^\s/]*@`), "$1"},
	{regexp.MustCompile(`(://[^\s?"']*)\?[^\s"']*`), "$1"},
	// Helm's arguments hold the values of parameters, and are long enough to push the cause out of a report.
	{regexp.MustCompile("(?s)`helm template .*?` failed"), "`helm template` failed"},
	// An API server quotes the whole of a patch that it cannot apply, a Secret's too.
	{regexp.MustCompile(`(Invalid value): "\{(?:[^"\\]|\\.)*"?`), "$1"},
	// Server-side apply prints a value of the wrong type.
	{regexp.MustCompile(`(?s)(expected [^,]{1,40}), got &.*`), "$1"},
	{regexp.MustCompile(`(?i)[.,]? ?retrying attempt #\d+( at \d+:\d+ ?[AP]M)?\.?| ?\(retried \d+ times\)\.?`), ""},
	{regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| ?[-+]\d\d:?\d\d( UTC)?)?`), "<time>"},
	{regexp.MustCompile(`:\d+->`), "->"},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "<id>"},
	{regexp.MustCompile(`rpc error: code = Unknown desc = |Manifest generation error \(cached\): `), ""},
	{regexp.MustCompile(`\s+`), " "},
}

// Clean makes text fit for a report: short, free of credentials in URLs, and the same each time a failure recurs.
func Clean(text string) string {
	for _, r := range rewrites {
		text = r.pattern.ReplaceAllString(text, r.with)
	}
	return wire.Clip(strings.TrimSpace(redact.Logins(text, "")), wire.MaxTextBytes)
}
