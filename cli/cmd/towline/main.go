// Command towline shows and steers the apps of a fleet. Under the name kubectl-towline or oc-towline it is a plugin.
package main

import (
	"context"
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the kubeconfigs that kubectl accepts

	"towline.io/towline/cli/internal/command"
)

func main() {
	os.Exit(command.Run(context.Background(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
