// Package logging gives the hub and the agent one structured log, which their libraries write to as well.
package logging

import (
	"cmp"
	"errors"
	"flag"
	"io"
	"log/slog"
	"os"

	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
)

// There is no level below debug, where client-go would print the bodies of Secrets.
var levels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// Options say what to log, and how. The zero value is text, from info up.
type Options struct {
	Level, Format string
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Level, "log-level", "info", "the least `level` to log: debug, info, warn or error")
	flags.StringVar(&o.Format, "log-format", "text", "the log's `format`: text or json")
}

// Args returns the flags that give another program these options.
func (o Options) Args() (args []string) {
	if o.Level != "" {
		args = append(args, "--log-level="+o.Level)
	}
	if o.Format != "" {
		args = append(args, "--log-format="+o.Format)
	}
	return args
}

// Validate refuses an unknown level or format.
func (o Options) Validate() error {
	_, err := o.handler(io.Discard)
	return err
}

// Install returns a logger on standard error, and makes it that of slog, log, klog and gRPC. Call it before they log.
func (o Options) Install() (*slog.Logger, error) {
	handler, err := o.handler(os.Stderr)
	if err != nil {
		return nil, err
	}
	log := slog.New(handler)
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, slog.NewLogLogger(handler, slog.LevelError).Writer()))
	return log, nil
}

// Stopped logs the error that ends a program. It goes as text, which triage never takes for harmless.
func Stopped(err error) { slog.Error("Stopped", "error", err.Error()) }

func (o Options) handler(w io.Writer) (slog.Handler, error) {
	level, ok := levels[cmp.Or(o.Level, "info")]
	if !ok {
		return nil, errors.New("the log level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: unifyErrorKey}
	switch o.Format {
	case "", "text":
		return triage{slog.NewTextHandler(w, options)}, nil
	case "json":
		return triage{slog.NewJSONHandler(w, options)}, nil
	}
	return nil, errors.New("the log format must be text or json")
}

// unifyErrorKey renames logr's key for an error.
func unifyErrorKey(_ []string, a slog.Attr) slog.Attr {
	if a.Key == "err" {
		a.Key = "error"
	}
	return a
}
