//go:build e2e

package tests

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"towline.io/towline/api/v1alpha1"
)

func wave(name string, phase v1alpha1.Phase) string {
	return fmt.Sprintf(".waves [data-key=%q][data-phase=%q]", name, phase)
}

func TestDashboardSteersARollout(t *testing.T) {
	s := newStaged(t)
	s.ship(waves("", "approval: Manual"))
	p := openDashboard(t, s.lab, "")
	p.press(fmt.Sprintf("nav [data-key=%q]", s.id()))
	p.shows(card("History"), s.first[:7], "stable")

	second := s.push("v2")
	p.shows(wave("canary", v1alpha1.PhaseCompleted), "1 healthy")
	p.shows(wave("rest", v1alpha1.PhaseAwaitingApproval))
	p.shows(card("Rollout"), "Revision 2", second[:7])

	p.click("#cell-" + s.rest.Name)
	p.shows(card("Why"), "Waiting at wave", "towline promote "+s.name)

	// Enter alone says no. The pause, which the hub sees after any promotion, shows that there was none.
	p.ask("promote")
	p.shows("#confirm", s.id())
	p.do(chromedp.KeyEvent(kb.Enter))
	p.confirm("pause")
	p.shows("#overview:focus " + button("resume")) // the focus stays near the button that has gone
	s.await(rollout(2, v1alpha1.PhasePaused), s.rest.given(s.first))
	if gate, ok := s.hub.Annotations[v1alpha1.AnnotationPromote]; ok {
		t.Fatalf("gate %s was promoted without a yes", gate)
	}
	p.shows(wave("rest", v1alpha1.PhasePaused)) // or the approval awaited below may be the one from before the pause
	p.confirm("resume")

	p.shows(wave("rest", v1alpha1.PhaseAwaitingApproval))
	p.confirm("promote")
	p.shows(wave("rest", v1alpha1.PhaseCompleted), "1 healthy")
	s.await(stable(2), s.rest.runs("v2"))
	p.shows(card("Why"), "Every link holds")

	// A yes is for the rollout that was on the page, however long the question stays open.
	s.push("v3")
	p.shows(card("Rollout"), "Revision 3")
	p.shows(wave("rest", v1alpha1.PhaseAwaitingApproval))
	p.ask("abort")
	s.towline("promote").Must(t)
	s.await(stable(3))
	must(t, mentions(p.agree(), "Abort failed"))
}

func TestDashboardKeepsAYesThatTheNextQuestionFollowsAtOnce(t *testing.T) {
	l := calm.Join(t)
	a := ship(t, l, l.Spokes[0].Name)
	p := openDashboard(t, l, "app="+a.id())
	p.ask("pause")
	// Both before the next frame, as on a page that a large fleet keeps busy.
	evaluate[bool](p, `document.getElementById("confirm-yes").click(), document.querySelector(%q).click(), true`, button("pause"))
	p.shows(button("resume"))
}

func TestDashboardShowsMarkupAsText(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	l := calm.Join(t)
	spoke := l.Spokes[0].Name
	a := newApp(t, l, spoke)
	a.create(fmt.Sprintf("{template: {spec: {source: {path: %q}}}}", markup))
	// The API server keeps markup out of a cluster's labels, but a link can name any label.
	p := openDashboard(t, l, url.Values{"app": {a.id()}, "cluster": {spoke}, "group": {markup}}.Encode())

	p.shows(cell(spoke, "failed"))
	for _, place := range []string{card("Needs attention"), card("Why"), card("Apps"), "#group"} {
		p.shows(place, markup)
	}
	p.counts("img:not(.brand img)", 0)
}

func TestDashboardApprovesAHeldRemoval(t *testing.T) {
	l := calm.Join(t)
	stays, leaves := l.Spokes[0], l.Spokes[1]
	a := newApp(t, l, stays.Name, leaves.Name)
	a.create("{removal: {budget: 0}}")
	a.await(healthy(2))
	p := openDashboard(t, l, "app="+a.id())
	p.press(card("Drift") + " button")
	p.shows(card("Drift"), "Drift on 0 of the 2 clusters")

	a.leave(leaves.Name)
	p.shows(".held", "Removal held on 1 cluster", leaves.Name)
	p.confirm("approve", a.id())
	p.counts(".held", 0)
	a.await(healthy(1), noWorkload(leaves), runs(stays, "v1"))
	p.counts(".cell", 1)
}

func TestDashboardShowsWhatIsStale(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name, bystander)
	p := openDashboard(t, l, "")
	p.shows("#connection", "Live")

	// From here to the cluster's details, by keyboard alone.
	p.shortcut("/")
	p.shows("#find:focus")
	p.do(chromedp.KeyEvent(a.name + "=in"))
	p.counts(".cell", 2)
	p.shows(cell(spoke.Name, "healthy"))
	p.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.ArrowRight + kb.Enter))
	p.shows("#cluster:focus", spoke.Name, "Connected now", "Expires in", a.id())

	heal := l.Break(t, "cut", spoke.Name)
	p.shows(cell(spoke.Name, "stale"), "Stale")
	p.shows("#cluster dl", " ago")
	p.shows(cell(bystander, "healthy"))
	p.do(chromedp.KeyEvent(kb.Escape))
	p.shows("#grid:focus")
	p.counts("#cluster[hidden]", 1)

	heal()
	p.shows(cell(spoke.Name, "healthy"))

	p.stop()
	p.shows("#banners", "This is the fleet as it was at")
	p.shows("#connection", "Old data")
}
