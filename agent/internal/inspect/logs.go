package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/wire"
)

const (
	defaultLines = 100
	maxPods      = 10
	maxLineBytes = 4 << 10
	// maxLogBytes fits an answer even if nothing compresses.
	maxLogBytes = 256 << 10
)

type pod struct {
	Spec struct{ InitContainers, Containers []struct{ Name string } }
}

func (p *pod) containers() (names []string) {
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		names = append(names, c.Name)
	}
	return names
}

// Logs answers with the last lines of an app's containers.
func Logs(ctx context.Context, s *Subject) (any, error) {
	logs, want := answer.Logs{Containers: []answer.Log{}}, cmp.Or(s.Spec.Logs, &v1alpha1.LogSelection{})
	from, pods, err := s.objects(ctx, &logs.Notes)
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(n Node) bool { return n.Group != "" || n.Kind != "Pod" || want.Pod != "" && n.Name != want.Pod })
	slices.SortFunc(pods, func(a, b Node) int { return cmp.Or(concern(b)-concern(a), byName(a.Resource, b.Resource)) })
	if len(pods) > maxPods {
		logs.Notef("only %d of %d Pods are shown, the unhealthy first; name a Pod to see another", maxPods, len(pods))
		pods = pods[:maxPods]
	}
	type container struct {
		pod  Node
		name string
	}
	var containers []container
	for _, p := range pods {
		names, err := from.containers(ctx, p)
		if err != nil {
			logs.Notef("%s: %s", p.Name, judge.Clean(err.Error()))
		}
		for _, name := range names {
			if want.Container == "" || name == want.Container {
				containers = append(containers, container{p, name})
			}
		}
	}
	for _, c := range containers {
		last := tail{room: maxLogBytes / len(containers), lines: []string{}}
		if err := from.log(ctx, c.pod, logQuery(want, c.name), last.add); err != nil {
			logs.Notef("%s/%s: %s", c.pod.Name, c.name, judge.Clean(err.Error()))
			continue
		}
		if last.dropped {
			logs.Notef("older lines were left out, to fit %d KiB; name a Pod and a container to see more", maxLogBytes>>10)
		}
		logs.Containers = append(logs.Containers, answer.Log{Namespace: c.pod.Namespace, Pod: c.pod.Name, Container: c.name, Lines: last.lines})
	}
	if len(logs.Containers) == 0 {
		return nil, fmt.Errorf("no log: %s", strings.Join(append(logs.Notes.Notes, lack(want, len(pods), len(containers))), "; "))
	}
	return logs, nil
}

func lack(want *v1alpha1.LogSelection, pods, containers int) string {
	switch {
	case pods == 0 && want.Pod != "":
		return fmt.Sprintf("the app has no Pod %q", want.Pod)
	case pods == 0:
		return "no Pod of the app was found"
	case containers == 0 && want.Container != "":
		return fmt.Sprintf("its Pods have no container %q", want.Container)
	}
	return "none could be read"
}

// logQuery serves both sources, which name these parameters alike.
func logQuery(want *v1alpha1.LogSelection, container string) url.Values {
	query := url.Values{
		"container": {container},
		"tailLines": {strconv.Itoa(int(cmp.Or(want.Lines, defaultLines)))},
		"previous":  {strconv.FormatBool(want.Previous)},
	}
	if want.SinceSeconds > 0 {
		query.Set("sinceSeconds", strconv.Itoa(int(want.SinceSeconds)))
	}
	return query
}

// tail keeps the newest lines that fit.
type tail struct {
	room    int
	lines   []string
	dropped bool
}

func (t *tail) add(line string) {
	line = wire.Clip(line, maxLineBytes)
	t.lines, t.room = append(t.lines, line), t.room-len(line)-1
	for t.room < 0 {
		t.room += len(t.lines[0]) + 1
		t.lines, t.dropped = t.lines[1:], true
	}
}
