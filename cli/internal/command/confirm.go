package command

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"towline.io/towline/cli/internal/output"
)

// confirm asks on the terminal, and takes anything but yes for no.
func (s *session) confirm(question string) error {
	if _, err := fmt.Fprintf(s.streams.ErrOut, "%s [y/N] ", output.Clean(question)); err != nil {
		return err
	}
	answer, _ := bufio.NewReader(s.streams.In).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not confirmed; nothing was changed")
	}
	return nil
}

// requireConsent is confirm for a change to the whole fleet, which a script must ask for with --yes.
func (s *session) requireConsent(yes bool, question string) error {
	switch {
	case yes:
		return nil
	case !s.interactive:
		return errors.New("there is no terminal to ask on, so nothing was changed; add --yes")
	}
	return s.confirm(question)
}
