package command

import (
	"github.com/spf13/cobra"

	"towline.io/towline/api/v1alpha1"
)

func (s *session) terminate() *cobra.Command {
	d := s.dispatch(v1alpha1.VerbTerminate)
	return d.define(&cobra.Command{
		Use:     "terminate APP",
		Short:   "Have Argo CD end the sync that is running, on all the app's clusters or some",
		Long:    `Have Argo CD end the sync that is running. What it has applied stays. To stop a rollout, use "abort".`,
		Example: s.examples("terminate orders -n shop --cluster edge-17"),
	}, d.toApp)
}
