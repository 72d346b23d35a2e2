package migrate

import (
	"slices"
	"strings"
)

// Credential names something by which the hub can reach a cluster.
type Credential struct{ Cluster, Kind, Name string }

// listCredentials finds the cluster Secrets that no Application will need, and the ManagedServiceAccounts behind them.
func (p *planner) listCredentials() {
	needed := map[*clusterSecret]bool{}
	for app := range p.staying {
		needed[p.routeOf(app).secret] = true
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
			name := strings.TrimSuffix(strings.TrimPrefix(secret.Name, cluster+"-"), "-cluster-secret")
			if account := p.accounts[key{Namespace: cluster, Name: name}]; account != nil {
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
