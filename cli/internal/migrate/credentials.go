package migrate

import (
	"slices"

	"towline.io/towline/api/v1alpha1"
)

// Credential names something by which the hub can reach a cluster.
type Credential struct{ Cluster, Kind, Name string }

// listCredentials finds the cluster Secrets that no Application will need, and the ManagedServiceAccounts behind them.
func (p *planner) listCredentials() {
	needed := map[*clusterSecret]bool{}
	for _, app := range p.apps {
		// One with nothing to move may yet be pushed: it is paused, or being deleted.
		r, pulled := p.routeOf(app), isTrue(app.Labels[v1alpha1.LabelPull]) || isTrue(app.Labels[v1alpha1.LabelDeliver])
		if p.staying[app] {
			needed[r.secret] = true
		} else if r.from == "" && !pulled && app.Labels[v1alpha1.LabelMirror] == "" {
			needed[p.secretFor(app)] = true
		}
	}
	for _, managed := range p.managed.sorted() {
		cluster := managed.Name
		if !p.covers(cluster) || p.enrolled(cluster) == nil && !p.enrolling[cluster] {
			continue
		}
		var accounts []Credential
		shared := false // an account may be behind the Secrets of several Argo CDs
		for _, secret := range p.secrets[cluster] {
			// Agent mode's Secret opens the hub's own proxy, not the cluster.
			if shared = shared || needed[secret]; !secret.credential || secret.agent || needed[secret] {
				continue
			}
			p.plan.Revocable = append(p.plan.Revocable, Credential{cluster, secrets.kind, secret.String()})
			if account := p.accounts[secret.account()]; account != nil {
				if c := (Credential{cluster, serviceAccounts.kind, keyOf(account).String()}); !slices.Contains(accounts, c) {
					accounts = append(accounts, c)
				}
			}
		}
		if !shared {
			p.plan.Revocable = append(p.plan.Revocable, accounts...)
		}
	}
}
