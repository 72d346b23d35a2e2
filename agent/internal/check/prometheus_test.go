package check

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "towline.io/towline/proto/towline/v1"
)

func query(text, low, high string) *pb.Check {
	return &pb.Check{Name: "errors", Kind: &pb.Check_Prometheus{Prometheus: &pb.PrometheusCheck{Query: text, Min: low, Max: high}}}
}

func success(kind, result string, warnings ...string) string {
	return fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s},"warnings":%q}`, kind, result, warnings)
}

func vector(values ...string) string {
	for i, value := range values {
		values[i] = fmt.Sprintf(`{"metric":{"pod":%q},"value":[1700000000.5,%q]}`, private, value)
	}
	return success("vector", "["+strings.Join(values, ",")+"]")
}

func failure(kind, text string) string {
	return fmt.Sprintf(`{"status":"error","errorType":%q,"error":%q}`, kind, text)
}

func TestPrometheusAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		body   string
		passed bool
		text   string
	}{
		"on the bounds":    {200, vector("-1", "0.5"), true, "the query's result is within bounds ("},
		"scalar":           {200, success("scalar", `[1,"2e-1"]`), true, "within bounds"},
		"the worst, above": {200, vector("0.1", "0.9", "0.7"), false, `check "errors": the query returned 0.9, above max 0.5 (`},
		"the worst, below": {200, vector("-2", "-3", "0"), false, "returned -3, below min -1 ("},
		"no data":          {200, vector(), false, "no data"},
		"NaN":              {200, vector("0", "NaN", "0"), false, "NaN"},
		"infinite":         {200, vector("0", "+Inf"), false, "infinite"},
		"not a number":     {200, vector(private), false, "not that of Prometheus"},
		"histogram":        {200, success("vector", `[{"metric":{},"histogram":[1,{"count":"1"}]}]`), false, "histogram_quantile"},
		"range":            {200, success("matrix", `[]`), false, "instant vector"},
		"string":           {200, success("string", `[1,"0"]`), false, "instant vector"},
		"remark":           {200, success("scalar", `[1,"0"]`, "PromQL info: "+private), true, "within bounds"},
		"partial":          {200, success("scalar", `[1,"0"]`, "store "+private+" is down"), false, "incomplete"},
		"syntax":           {400, failure("bad_data", `invalid parameter "query": 1:5: parse error: unclosed left parenthesis`), false, "400: 1:5: parse error: unclosed"},
		"other bad data":   {400, failure("bad_data", private), false, "error type bad_data"},
		"quoted series":    {422, failure("execution", `duplicate series {pod="1:1: parse error: `+private+`"}`), false, "422: error type execution"},
		"unknown error":    {500, failure(private, private), false, "answered with 500 ("},
		"forbidden":        {403, private, false, "403: the agent may not query"},
		"redirect":         {302, vector("0"), false, "answered with 302"},
		"a login page":     {200, "<html>" + private, false, "not that of Prometheus"},
		"too large":        {200, vector("0") + strings.Repeat(" ", maxAnswerBytes), false, "over 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, reply(c.status, c.body))
			expect(t, patient(Options{PrometheusURL: server.URL}).Run(t.Context(), "", query("up", "-1", "0.5")), c.passed, c.text)
			if got := len(server.requests()); got != 1 {
				t.Errorf("%d requests, want 1", got)
			}
		})
	}
}

func TestTheQueryStaysOneParameter(t *testing.T) {
	const text = "sum(up{job=\"a&time=0#\"})\n+ 1"
	server := serve(t, reply(200, vector("1")))
	result := patient(Options{PrometheusURL: server.URL + "/prefix/"}).Run(t.Context(), "", query(text, "1", ""))
	sent := server.requests()[0]
	expect(t, result, true, "request id "+sent.Header.Get(requestIDHeader))
	if got := sent.URL.Query(); sent.URL.Path != "/prefix/api/v1/query" || got.Get("query") != text || got.Has("time") {
		t.Errorf("sent %s", sent.URL)
	}
	if got := sent.Header.Get("Authorization"); got != "" {
		t.Errorf("sent the credential %q unasked", got)
	}
}

func TestAMovingValueKeepsItsOutcome(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { reply(200, vector(r.FormValue("query")))(w, r) })
	outcome := func(value string) string {
		return patient(Options{PrometheusURL: server.URL}).Run(t.Context(), "", query(value, "0", "1")).Outcome
	}
	if outcome("2") != outcome("3") || outcome("0") != outcome("1") || outcome("2") == outcome("-1") || outcome("2") == outcome("1") {
		t.Errorf("outcomes: %q", []string{outcome("-1"), outcome("0"), outcome("1"), outcome("2"), outcome("3")})
	}
}

func TestCredentialsAreReadForEveryQuery(t *testing.T) {
	server := record(t, httptest.NewTLSServer, reply(200, vector("1")))
	dir := t.TempDir()
	opts := Options{PrometheusURL: server.URL, PrometheusTokenFile: filepath.Join(dir, "token"), PrometheusCAFile: filepath.Join(dir, "ca.crt")}
	runner, check := patient(opts), query("up", "1", "")
	write := func(file, text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, runner.Run(t.Context(), "", check), false, "read the CAs")
	write(opts.PrometheusCAFile, "")
	expect(t, runner.Run(t.Context(), "", check), false, "no PEM certificate")
	write(opts.PrometheusCAFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	expect(t, runner.Run(t.Context(), "", check), false, "read the token")
	for i, token := range []string{private + "1", private + "2"} {
		write(opts.PrometheusTokenFile, token+"\r\n")
		expect(t, runner.Run(t.Context(), "", check), true, "within bounds")
		if got := server.requests()[i].Header.Get("Authorization"); got != "Bearer "+token {
			t.Errorf("sent %q, want the token %s", got, token)
		}
	}

	opts.PrometheusCAFile = ""
	expect(t, patient(opts).Run(t.Context(), "", check), false, "failed to verify certificate")
	if got := len(server.requests()); got != 2 {
		t.Errorf("%d requests, want none beyond the 2 that were trusted", got)
	}
}

func TestABadQueryOrAddressSendsNothing(t *testing.T) {
	server := serve(t, reply(200, vector("1")))
	for text, c := range map[string]struct {
		opts      Options
		low, high string
	}{
		"spec.checks.prometheus":   {Options{}, "0", ""},
		"not an http or https URL": {Options{PrometheusURL: "user:" + private + "@prometheus"}, "0", ""},
		"must be https":            {Options{PrometheusURL: server.URL, PrometheusTokenFile: "token"}, "0", ""},
		"set min, max or both":     {Options{PrometheusURL: server.URL}, "", ""},
		"must be decimal numbers":  {Options{PrometheusURL: server.URL}, "", "NaN"},
		"min 2 is above max 1":     {Options{PrometheusURL: server.URL}, "2", "1"},
	} {
		expect(t, patient(c.opts).Run(t.Context(), "", query("up", c.low, c.high)), false, text)
	}
	if got := len(server.requests()); got != 0 {
		t.Errorf("%d requests", got)
	}
}
