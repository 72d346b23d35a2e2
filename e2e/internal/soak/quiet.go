package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

const (
	// quietMargin separates the writes that are judged from the two readings that tell which clusters renewed.
	quietMargin = 2 * time.Second
	// quietTries allows for the last effects of the faults. With more, a hub that writes now and then would pass.
	quietTries = 3
)

type request struct {
	Time   time.Time `json:"requestReceivedTimestamp"`
	Verb   string
	User   struct{ Username string }
	Object struct{ Resource, Subresource, Namespace, Name string } `json:"objectRef"`
}

// expectQuiet wants one quiet period, and notes each that was not.
func (r *run) expectQuiet(ctx context.Context) {
	for try := 1; ctx.Err() == nil; try++ {
		r.say("checking that %s, try %d of %d", quiet[2:], try, quietTries)
		switch err := r.watchQuiet(ctx); {
		case ctx.Err() != nil:
		case err == nil || try == quietTries:
			r.judge(quiet, 1, err)
			return
		default:
			r.note("period %d of at most %d was not quiet: %v", try, quietTries, err)
		}
	}
}

// watchQuiet judges the hub's writes over one period, which spans at least a heartbeat.
func (r *run) watchQuiet(ctx context.Context) error {
	audit := &tail{path: r.path("logs", "hub-audit.log")}
	before, err := r.clusters(ctx)
	if err := errors.Join(err, audit.skip()); err != nil {
		return err
	}
	period := min(max(r.Duration/10, 11*time.Second), 70*time.Second)
	from := time.Now().Add(quietMargin)
	sleep(ctx, period+2*quietMargin)
	after, err := r.clusters(ctx)
	if err != nil {
		return err
	}
	var requests []request
	err = audit.read(func(line []byte) error {
		var q request
		if json.Unmarshal(line, &q) == nil && q.Time.After(from) && q.Time.Before(from.Add(period)) { // the first line may be a part
			requests = append(requests, q)
		}
		return nil
	})
	return errors.Join(err, onlyUpkeep(requests, renewed(before, after)))
}

// renewed tells the clusters that have connected with a newer certificate.
func renewed(before, after []v1alpha1.FleetCluster) map[string]bool {
	expiry, names := map[string]time.Time{}, map[string]bool{}
	for _, c := range before {
		expiry[c.Name] = c.Status.Agent.CertificateExpiry.Time
	}
	for _, c := range after {
		names[c.Name] = c.Status.Agent.CertificateExpiry.After(expiry[c.Name])
	}
	return names
}

func onlyUpkeep(requests []request, renewed map[string]bool) error {
	leases := 0
	for _, q := range requests {
		switch o := q.Object; {
		case q.User.Username != lab.HubUser || !lab.IsWrite(q.Verb):
		case o.Resource == "leases":
			leases++
		case o.Resource == "certificatesigningrequests":
		case o.Resource == "fleetclusters" && o.Subresource == "status" && renewed[o.Name]:
		default:
			return fmt.Errorf("the hub sent %s %+v at %s", q.Verb, o, q.Time.Format(time.TimeOnly))
		}
	}
	if leases == 0 {
		return errors.New("the audit log has none of the hub's Leases, so it proves nothing")
	}
	return nil
}
