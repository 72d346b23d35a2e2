package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// connected adapts a command that needs the hub and takes at most one name.
func (s *session) connected(run func(ctx context.Context, name string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), strings.Join(args, ""))
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageError(cmd, errors.New("a name is needed"))
	}
	return optionalName(cmd, args)
}

func optionalName(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return usageError(cmd, fmt.Errorf("give one name, not %d", len(args)))
	case len(args) == 1 && args[0] == "": // an unset shell variable must not mean all
		return usageError(cmd, errors.New("the name is empty"))
	}
	return nil
}

// withTimeout applies --timeout, where zero is no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
