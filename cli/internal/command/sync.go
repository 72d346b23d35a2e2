package command

import (
	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
)

func (s *session) sync() *cobra.Command {
	d := s.dispatch(v1alpha1.VerbSync)
	cmd := d.define(&cobra.Command{
		Use:   "sync APP",
		Short: "Have Argo CD sync the app once, on all its clusters or some",
		Long: `Have Argo CD sync the app once, to the revision that each cluster was given. All chosen
clusters start at once, whatever their wave, unless a sync window holds them.`,
		Example: s.examples("sync orders -n shop -l region=eu --prune"),
	}, d.toApp)
	cmd.Flags().BoolVar(&d.command.Prune, "prune", false, "Delete the resources that are no longer in the source")
	return cmd
}
