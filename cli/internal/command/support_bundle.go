package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/bundle"
	"towline.io/towline/cli/internal/output"
)

type supportBundle struct {
	*session
	all    bool
	format output.Format
}

func (s *session) supportBundle() *cobra.Command {
	c := &supportBundle{session: s}
	cmd := &cobra.Command{
		Use:   "support-bundle [FILE]",
		Short: "Gather what a bug report needs into a zip file, redacted",
		Long: `Gather Towline's objects, their Placements and the hub's logs into a zip file. Only listed fields go in,
and no Secret is read. What you may not read is left out and named.`,
		Example: s.examples("support-bundle -n shop", "support-bundle -A report.zip"),
		Args:    optionalName,
		RunE:    s.connected(c.run),
	}
	cmd.Flags().BoolVarP(&c.all, "all-namespaces", "A", false, "Take the apps of every namespace")
	outputFlag(cmd, &c.format)
	return cmd
}

func (c *supportBundle) run(ctx context.Context, name string) error {
	config, err := c.connection.ToRESTConfig()
	if err != nil {
		return err
	}
	options := bundle.Options{Namespace: c.namespace, HubNamespace: c.hubNamespace}
	if c.all {
		options.Namespace = ""
	}
	if name == "" {
		name = time.Now().UTC().Format("towline-support-20060102-150405.zip")
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; name a new file", err)
	}
	index, err := bundle.Write(ctx, config, options, file)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	if c.format.Structured() {
		return c.out.Object(struct {
			File string `json:"file"`
			bundle.Index
		}{name, index}, c.format)
	}
	for _, unread := range slices.Sorted(maps.Keys(index.Unread)) {
		c.log.Linef("warning: left out %s: %s", unread, index.Unread[unread])
	}
	c.out.Linef("Wrote %s. Read it before you share it: it has names, labels, repository URLs and messages, and the hub's logs can name any team's apps.", name)
	return nil
}
