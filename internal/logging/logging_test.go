package logging

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

func capture(t *testing.T, o Options) (logr.Logger, *bytes.Buffer) {
	t.Helper()
	var out bytes.Buffer
	handler, err := o.handler(&out)
	if err != nil {
		t.Fatal(err)
	}
	return logr.FromSlogHandler(handler).WithName("controller").WithValues("key", "a/b"), &out
}

func TestOnlyHarmlessErrorsAreDebug(t *testing.T) {
	addons := schema.GroupResource{Resource: "managedclusteraddons"}
	conflict := fmt.Errorf("update status: %w", apierrors.NewConflict(addons, "towline", errors.New("modified")))
	forbidden := apierrors.NewForbidden(addons, "towline", errors.New("no right"))
	for name, c := range map[string]struct {
		err  error
		want slog.Level
	}{
		"a conflict":          {conflict, slog.LevelDebug},
		"created twice":       {apierrors.NewAlreadyExists(addons, "towline"), slog.LevelDebug},
		"called off":          {&url.Error{Op: "Put", Err: context.Canceled}, slog.LevelDebug},
		"only conflicts":      {utilerrors.NewAggregate([]error{conflict, errors.Join(conflict)}), slog.LevelDebug},
		"aggregated with one": {utilerrors.NewAggregate([]error{conflict, forbidden}), slog.LevelError},
		"joined with one":     {fmt.Errorf("write: %w", errors.Join(conflict, forbidden)), slog.LevelError},
		"timed out":           {context.DeadlineExceeded, slog.LevelError},
		"no error":            {nil, slog.LevelError},
	} {
		t.Run(name, func(t *testing.T) {
			log, out := capture(t, Options{Level: "debug", Format: "json"})
			log.Error(c.err, "failed")
			var got struct {
				Level slog.Level
				Error string
			}
			if err := json.Unmarshal(out.Bytes(), &got); err != nil || got.Level != c.want || c.err != nil && got.Error != c.err.Error() {
				t.Errorf("got %s (%v), want level %s", out, err, c.want)
			}

			log, out = capture(t, Options{})
			if log.Error(c.err, "failed"); (out.Len() > 0) != (c.want == slog.LevelError) {
				t.Errorf("by default: got %q for a line of level %s", out, c.want)
			}
		})
	}
}

func TestLevels(t *testing.T) {
	for level, want := range map[string]string{"debug": "DEBUG INFO ERROR", "info": "INFO ERROR", "warn": "ERROR", "error": "ERROR"} {
		log, out := capture(t, Options{Level: level})
		log.V(8).Info("a request's body")
		log.V(1).Info("detail")
		log.Info("two\nlines")
		log.Error(errors.New("broken"), "failed")
		var got []string
		for line := range strings.Lines(out.String()) {
			got = append(got, strings.TrimPrefix(strings.Fields(line)[1], "level="))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("at %s: got %q, want %s", level, got, want)
		}
	}
}

func TestUnknownOptionsAreRefused(t *testing.T) {
	for o, want := range map[Options]string{{Level: "debug-8"}: "debug, info, warn or error", {Format: "yaml"}: "text or json"} {
		if err := o.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
}
