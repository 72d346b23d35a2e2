package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/answer"
)

// maxNodes bounds a tree.
const maxNodes = 5000

// Tree answers with an app's resources and what they own.
func Tree(ctx context.Context, s *Subject) (any, error) {
	status := s.Application.Status
	tree := answer.Tree{Sync: status.Sync.Status, Health: status.Health.Status}
	_, nodes, err := s.objects(ctx, &tree.Notes)
	if err != nil {
		return nil, err
	}
	if tree.Nodes = arrange(status.Resources, nodes); len(tree.Nodes) > maxNodes {
		tree.Notef("only the first %d of %d objects are shown", maxNodes, len(tree.Nodes))
		tree.Nodes = tree.Nodes[:maxNodes]
	}
	return tree, nil
}

// arrange puts each object once after its owner, and adds the resources that do not exist yet.
func arrange(compared []argo.Resource, nodes []Node) []answer.Node {
	all, sync := map[answer.Resource]Node{}, map[answer.Resource]string{}
	for _, r := range compared {
		all[resourceOf(r)], sync[resourceOf(r)] = Node{Resource: resourceOf(r), Health: r.Health}, r.Status
	}
	for _, n := range nodes {
		all[n.Resource] = n
	}
	sorted := slices.SortedFunc(maps.Keys(all), byName)
	var roots []answer.Resource
	children := map[answer.Resource][]answer.Resource{}
	for _, r := range sorted {
		parents := all[r].Parents
		if i := slices.IndexFunc(parents, func(p answer.Resource) bool { return all[p].Name != "" }); i >= 0 {
			children[parents[i]] = append(children[parents[i]], r)
		} else {
			roots = append(roots, r)
		}
	}
	arranged := make([]answer.Node, 0, len(all))
	var visit func(r answer.Resource, depth int)
	visit = func(r answer.Resource, depth int) {
		n, unseen := all[r]
		if !unseen {
			return
		}
		delete(all, r)
		arranged = append(arranged, answer.Node{
			Resource: r, Depth: depth, Sync: sync[r], Health: n.Health.Status, Message: judge.Clean(n.Health.Message), Images: n.Images,
		})
		for _, child := range children[r] {
			visit(child, depth+1)
		}
	}
	for _, r := range slices.Concat(roots, sorted) { // objects that own each other have no root
		visit(r, 0)
	}
	return arranged
}

func resourceOf(r argo.Resource) answer.Resource {
	return answer.Resource{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

func byName(a, b answer.Resource) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Group, b.Group))
}
