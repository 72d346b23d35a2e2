package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
)

// The hub's bounds on a command's life, and on how far ahead it may be dated.
const (
	maxExpiry = 7 * 24 * time.Hour
	maxLead   = 5 * time.Minute
)

const dispatchHelp = `

It waits, and prints an outcome for each cluster. A cluster that is offline runs the command
when it is back, unless that has expired or a newer one has replaced it.

With --local, APP is an Application that Towline does not own, on every cluster that lists
it or on those chosen. That needs the right to patch each FleetCluster, and the consent of
each cluster's owner.

Exit codes: 0 if it succeeded on every cluster, or else 1.`

// dispatch sends a verb of Argo CD's to clusters.
type dispatch struct {
	*session
	command          v1alpha1.Command
	local, wait      bool
	expires, timeout time.Duration
	format           output.Format
}

func (s *session) dispatch(verb v1alpha1.Verb) *dispatch {
	return &dispatch{session: s, command: v1alpha1.Command{Verb: verb}}
}

// define gives a verb what they all share. act is called for a FleetApplication.
func (d *dispatch) define(cmd *cobra.Command, act func(context.Context, *v1alpha1.FleetApplication) error) *cobra.Command {
	cmd.Long += dispatchHelp
	flags := cmd.Flags()
	d.clustersFlag(cmd, &d.command.Clusters, "Ask")
	flags.StringVarP(&d.command.Selector, "selector", "l", "", "Ask only clusters whose ManagedCluster has these labels, such as region=eu")
	flags.BoolVar(&d.local, "local", false, "APP is the cluster's own Application, not a FleetApplication")
	flags.BoolVar(&d.wait, "wait", true, "Wait for the outcomes")
	timeoutFlag(cmd, &d.timeout, 5*time.Minute)
	flags.DurationVar(&d.expires, "expires", time.Hour, "How long a cluster may take to start the command")
	outputFlag(cmd, &d.format)
	onApp := d.steering(cmd, func(ctx context.Context, app *v1alpha1.FleetApplication) error {
		if _, err := d.replicas(ctx); err != nil {
			return err
		}
		return act(ctx, app)
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := d.validate(cmd); err != nil {
			return err
		}
		ctx, cancel := withTimeout(cmd.Context(), d.timeout)
		defer cancel()
		if cmd.SetContext(ctx); d.local {
			return d.connected(d.toLocal)(cmd, args)
		}
		return onApp(cmd, args)
	}
	return cmd
}

func (d *dispatch) validate(cmd *cobra.Command) error {
	selector, err := parseSelector(d.command.Selector, "")
	if err != nil {
		return err
	}
	switch {
	case cmd.Flags().Changed("selector") && selector.Empty(): // an unset shell variable must not mean every cluster
		return errors.New("the selector is empty; leave it out to mean every cluster")
	case d.expires <= 0 || d.expires > maxExpiry:
		return fmt.Errorf("--expires must be above zero and at most %.0fh", maxExpiry.Hours())
	}
	return nil
}

// addressee is what takes a command, in the annotation of each of its objects.
type addressee struct {
	objects []client.Object
	// name is what the command is for, in a message.
	name string
	// last is how the command before stood when they were read.
	last v1alpha1.CommandStatus
	// later spells a command that shows the outcome.
	later string
	// follow shows how the newest command stands, until see is done.
	follow func(ctx context.Context, sent v1alpha1.CommandStatus, see func(sighting) (bool, error)) error
}

// send issues the command, and reports what came of it.
func (d *dispatch) send(ctx context.Context, to addressee, command v1alpha1.Command) (v1alpha1.CommandStatus, error) {
	now := d.hub.Now()
	var issued time.Time
	for _, object := range to.objects {
		if at := issueTime(now, to.last.Sequence, object.GetAnnotations()[v1alpha1.AnnotationCommand]); at.After(issued) {
			issued = at
		}
	}
	command.Issued, command.Timeout = metav1.NewMicroTime(issued), &metav1.Duration{Duration: d.expires}
	sent := v1alpha1.CommandStatus{Sequence: issued.UnixMilli(), Verb: command.Verb, Expires: metav1.NewTime(issued.Add(d.expires))}
	annotation, err := json.Marshal(command)
	if err != nil {
		return sent, err
	}
	for i, object := range to.objects {
		if err := d.hub.Annotate(ctx, object, v1alpha1.AnnotationCommand, string(annotation)); err != nil {
			if i > 0 {
				err = fmt.Errorf("only the clusters whose names sort before %s were asked, %d of %d: %w", object.GetName(), i, len(to.objects), err)
			}
			return sent, err
		}
	}
	if to.last.Pending > 0 {
		d.log.Linef("warning: this replaces the command before, which %s had not started", output.Count(to.last.Pending, "cluster"))
	}
	if d.wait {
		return d.awaitOutcomes(ctx, to, sent)
	}
	if d.format.Structured() {
		return sent, d.out.Object(sent, d.format)
	}
	d.out.Linef("Asked for a %s of %s. See: %s", d.noun(), to.name, to.later)
	return sent, nil
}

func (d *dispatch) noun() string {
	if d.command.Verb == v1alpha1.VerbTerminate {
		return "termination"
	}
	return strings.ToLower(string(d.command.Verb))
}

// issueTime is now, or just after the command before: the hub's clock is known only to the second.
// An annotation that is dated too far ahead was never obeyed, and is no guide.
func issueTime(now time.Time, lastSequence int64, lastAnnotation string) time.Time {
	if asked := sequenceOf(lastAnnotation); asked < now.Add(maxLead).UnixMilli() {
		lastSequence = max(lastSequence, asked)
	}
	return time.UnixMilli(max(now.UnixMilli(), lastSequence+1))
}

// sequenceOf is zero for an annotation that is no command.
func sequenceOf(annotation string) int64 {
	var command v1alpha1.Command
	if json.Unmarshal([]byte(annotation), &command) != nil {
		return 0
	}
	return max(0, command.Issued.UnixMilli())
}
