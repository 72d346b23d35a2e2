package v1alpha1_test

import (
	"slices"
	"strings"
	"testing"
)

// within checks several values in the place of the first $ in a template.
func within(path, template, refusal string, values ...string) (checks []check) {
	for _, value := range values {
		checks = append(checks, check{path, strings.Replace(template, "$", value, 1), refusal})
	}
	return checks
}

func durationChecks(path, template string) []check {
	return slices.Concat(
		within(path, template, "", "1s", "1.5m", "1h30m"),
		within(path, template, "must be a duration", "-5s", `"60"`, "1d", `""`),
		within(path, template, "must be of type string", "60"),
		within(path, template, path, "99999999999h"), // which Go could not decode
	)
}

func TestRollout(t *testing.T) {
	const waves = "spec.rollout.waves"
	wave := func(field string) string { return "[{name: a, " + field + "}]" }
	var checks []check
	for field, zero := range map[string]string{"size": "size", "maxConcurrent": "maxConcurrent", "maxFailures": "", "maxOffline": ""} {
		amount := wave(field + ": $")
		checks = slices.Concat(checks,
			within(waves, amount, "", "1", "1000000", "1%", "100%"),
			within(waves, amount, zero, "0", "0%"),
			within(waves, amount, field, "-1", "1000001", "4294967296", "0.5", "101%", "1.5%", "05%", `"10"`, "all", `""`),
		)
	}
	for _, c := range []struct{ path, template, zero string }{
		{"spec.rollout.timeout", "$", "at least 1s"},
		{waves, wave("timeout: $"), "at least 1s"},
		{waves, wave("soak: $"), ""},
		{waves, wave(`windows: [{schedule: "0 0 * * *", duration: $}]`), "at least 1s"},
	} {
		checks = slices.Concat(checks, durationChecks(c.path, c.template), within(c.path, c.template, c.zero, "0s", "999ms"))
	}
	schedule := wave(`windows: [{schedule: "$", duration: 1h}]`)
	run(t, app, checks,
		within(waves, schedule, "", "0 22 * * MON-FRI", "*/15  1,2 ? JAN 0"),
		within(waves, schedule, "five fields", "", "@daily", "0 22 * *", "0 0 22 * * *", "TZ=UTC 0 22 * *"),
		within(waves, "[{name: $}]", "should match", "Canary", "a/b", "a-", `""`),
		maxLength(waves, "[{name: %}]", 63), maxItems(waves, "[%]", "{name: w#}", 20),
		maxItems(waves, wave("windows: [%]"), `{schedule: "0 # * * *", duration: 1h}`, 8),
		maxLength("spec.rollout.notify", "[%]", 63), maxItems("spec.rollout.notify", "[%]", "n#", 8),
		maxLength("status.refreshed", "%", 64),
		[]check{
			{"spec.rollout", "{}", ""},
			{"spec.rollout.onFailure", "Halt", ""},
			{"spec.rollout.onFailure", "Ignore", `supported values: "Rollback", "Halt"`},
			{"spec.rollout.notify", "[a, a]", "Duplicate"},
			{waves, "[{name: a}, {name: a}]", "Duplicate"},
			{waves, wave("approval: Manual"), ""},
			{waves, wave("approval: manual"), `supported values: "Automatic", "Manual"`},
			{waves, wave(`windows: [{schedule: "0 0 * * *"}]`), "duration: Required"},
		},
	)
}

func TestChecks(t *testing.T) {
	const (
		path       = "spec.checks"
		http       = "[{name: a, http: {$}}]"
		prometheus = "[{name: a, prometheus: {query: up, $}}]"
	)
	run(t, app,
		within(path, "[{name: a$}]", "exactly one of http and prometheus", "", ", http: {service: s, port: 80}, prometheus: {query: up, min: '1'}"),
		within(path, http, "", "service: s, port: 1", "service: s, port: 65535, path: '/a?b=c', status: 599"),
		within(path, http, "port", "service: s", "service: s, port: 0", "service: s, port: 65536"),
		within(path, http, "service", "port: 80", "service: s.other, port: 80"),
		within(path, http, "path", "service: s, port: 80, path: healthz", "service: s, port: 80, path: /a b"),
		within(path, http, "status", "service: s, port: 80, status: 199", "service: s, port: 80, status: 600"),
		within(path, prometheus, "", "min: '-1'", "max: '0.01'", "min: '0', max: '1'"),
		within(path, prometheus, "set min, max or both", ""),
		within(path, prometheus, "should match", "min: NaN", "max: '1e3'", "max: 5%"),
		within(path, prometheus, "must be of type string", "max: 0.01"),
		maxItems(path, "[%]", "{name: c#, http: {service: s, port: 80}}", 8),
		maxLength(path, "[{name: a, prometheus: {query: %, min: '1'}}]", 2048),
	)
}

func TestCheckSettings(t *testing.T) {
	const tunnel, prometheus = "spec.checks.tunnel", "spec.checks.prometheus"
	run(t, enrollment,
		within(tunnel, "'$'", "", "gateway.mesh.svc:3128", "g:65535"),
		within(tunnel, "'$'", "must be host:port", "gateway", "g:0", "g:65536", "http://g:80"),
		within(prometheus, "{url: '$'}", "", "http://p:9090", "https://p.example/prefix"),
		within(prometheus, "{url: '$'}", "must be an http or https URL", "p:9090", "https://u:p@p", "https://p?a=b", "https://p/$(A)"),
		within(prometheus, "{url: '$', openShiftMonitoring: true}", "", "https://p"),
		within(prometheus, "{url: '$', openShiftMonitoring: true}", "must be https", "http://p"),
	)
}
