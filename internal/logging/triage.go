package logging

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// chatty packages announce each worker and watch, or each cluster, at the info level.
var chatty = []string{"sigs.k8s.io/controller-runtime/pkg/internal/", "open-cluster-management.io/"}

// triage moves to the debug level what an operator can do nothing about. Most of that comes from libraries, which
// have no setting for it.
type triage struct{ slog.Handler }

func (t triage) Handle(ctx context.Context, r slog.Record) error {
	if r.Level = levelOf(r); !t.Enabled(ctx, r.Level) {
		return nil
	}
	return t.Handler.Handle(ctx, r)
}

func (t triage) WithAttrs(attrs []slog.Attr) slog.Handler { return triage{t.Handler.WithAttrs(attrs)} }
func (t triage) WithGroup(name string) slog.Handler       { return triage{t.Handler.WithGroup(name)} }

func levelOf(r slog.Record) slog.Level {
	switch {
	case r.Level < slog.LevelInfo, // logr's V(1) to V(3) would show as DEBUG+3 to DEBUG+1
		r.Level == slog.LevelInfo && fromChatty(r),
		r.Level == slog.LevelError && harmless(errorOf(r)):
		return slog.LevelDebug
	}
	return r.Level
}

func fromChatty(r slog.Record) bool {
	source := r.Source()
	return source != nil && slices.ContainsFunc(chatty, func(prefix string) bool { return strings.HasPrefix(source.Function, prefix) })
}

func errorOf(r slog.Record) (err error) {
	r.Attrs(func(a slog.Attr) bool {
		err, _ = a.Value.Any().(error)
		return err == nil
	})
	return err
}

// harmless reports whether every cause of an error is a write that lost a race and is tried again, or a request that
// its sender called off.
func harmless(err error) bool {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // errors.As would be content with one cause of several
	case utilerrors.Aggregate:
		causes = err.Errors()
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case interface{ Unwrap() error }:
		return harmless(err.Unwrap())
	default:
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, context.Canceled)
	}
	return !slices.ContainsFunc(causes, func(cause error) bool { return !harmless(cause) })
}
