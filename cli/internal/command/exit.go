package command

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

// errFound is what a command returns once it has printed what it looked for, such as changes or faults. It sets the
// exit code, and is not printed.
var errFound = errors.New("found")

const exitAnnotation = "towline.io/exits-like-diff"

// exitsLikeDiff keeps exit code 1 for errFound, so that a script can tell a finding from a failure to look.
func exitsLikeDiff(cmd *cobra.Command) *cobra.Command {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[exitAnnotation] = "true"
	return cmd
}

// exit prints the error with which a command ended, and returns the exit code.
func (s *session) exit(cmd *cobra.Command, err error) int {
	if err == nil || errors.Is(err, errFound) && s.out.Err() != nil {
		err = s.out.Err()
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFound):
		return 1
	}
	for line := range strings.Lines("error: " + err.Error()) {
		s.log.Linef("%s", line)
	}
	if cmd.Annotations[exitAnnotation] != "" {
		return 2
	}
	return 1
}
