//go:build e2e

package tests

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"towline.io/towline/e2e/internal/labtest"
)

// page is `towline dashboard`, open in a headless Chromium of its own.
type page struct {
	t   *testing.T
	ctx context.Context
	url string
	// stop ends the command and leaves the page open.
	stop func()
}

// openDashboard opens the page at a route. The test fails if a script throws or breaks the content security policy.
func openDashboard(t *testing.T, l *labtest.Lab, route string) *page {
	t.Helper()
	p := &page{t: t}
	p.serve(l)

	// chromedp finds the browser, runs it headless with no background traffic, and drops the sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(1440, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.StartTimeout(labtest.Patience), chromedp.WSURLReadTimeout(labtest.Patience))
	allocator, release := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(release)
	ctx, closeTab := chromedp.NewContext(allocator)
	p.ctx = ctx
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium, which `make browser` installs: %v", err)
	}

	console := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for message, err := range console {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the page's console: %s", message)
			}
		}
	})
	t.Cleanup(func() { closeTab(); reading.Wait() })
	p.do(chromedp.Navigate(p.url + "#" + route))
	return p
}

func (p *page) serve(l *labtest.Lab) {
	p.t.Helper()
	cmd := exec.Command(labtest.Bin("towline"), "dashboard", "--kubeconfig="+l.Hub.Kubeconfig)
	cmd.Env, cmd.Stderr = []string{"HOME=" + p.t.TempDir()}, p.t.Output()
	stdout, err := cmd.StdoutPipe()
	must(p.t, err)
	must(p.t, cmd.Start())
	p.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(os.Interrupt) // if it has ended, Wait says how
		if err := cmd.Wait(); err != nil {
			p.t.Errorf("towline dashboard: %v", err)
		}
	})
	p.t.Cleanup(p.stop)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(p.t, err)
	p.url = strings.TrimSpace(line)
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	must(p.t, chromedp.Do(p.ctx, actions...))
}

func evaluate[T any](p *page, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	must(p.t, err)
	return value
}

// shows waits until what a selector matches is visible and has each fragment in its text.
func (p *page) shows(selector string, fragments ...string) {
	p.t.Helper()
	labtest.Eventually(p.t, func() error {
		texts := evaluate[[]string](p, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector)
		if len(texts) == 0 {
			return fmt.Errorf("the page has no %s:\n%s", selector, evaluate[string](p, "document.body.innerText"))
		}
		return mentions(strings.Join(texts, "\n"), fragments...)
	})
}

// counts waits until a selector matches just so many elements.
func (p *page) counts(selector string, want int) {
	p.t.Helper()
	labtest.Eventually(p.t, func() error {
		if got := evaluate[int](p, `document.querySelectorAll(%q).length`, selector); got != want {
			return fmt.Errorf("the page has %d of %s, want %d", got, selector, want)
		}
		return nil
	})
}

// press works a control by keyboard, which unlike a click does not miss when an update moves it.
func (p *page) press(selector string) {
	p.t.Helper()
	p.shows(selector)
	evaluate[bool](p, `document.querySelector(%q)?.focus(), true`, selector) // chromedp.Focus fails if the node has just moved
	p.do(chromedp.KeyEvent("\r"))
}

// shortcut sends a key and its text as one event, as a keyboard does. KeyEvent would type the text whatever the page says.
func (p *page) shortcut(key string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: key, Text: key})
	must(p.t, err)
}

// click is not by position, which an update may change meanwhile.
func (p *page) click(selector string) {
	p.t.Helper()
	p.shows(selector)
	evaluate[bool](p, `document.querySelector(%q).click(), true`, selector)
}

// ask presses an action's button until its question is open, since a page whose data is old ignores the press.
func (p *page) ask(verb string) {
	p.t.Helper()
	labtest.Eventually(p.t, func() error {
		if p.press(button(verb)); !evaluate[bool](p, `document.getElementById("confirm").open`) {
			return fmt.Errorf("the page ignores %s", verb)
		}
		return nil
	})
}

// confirm presses an action's button, checks the question and says yes. The action must succeed.
func (p *page) confirm(verb string, fragments ...string) {
	p.t.Helper()
	p.ask(verb)
	p.shows("#confirm", fragments...)
	if outcome := p.agree(); !strings.HasPrefix(strings.ToLower(outcome), verb+"d ") {
		p.t.Fatalf("the page answers %s with: %s", verb, outcome)
	}
}

// agree says yes to the open question, and returns what the page says came of it.
func (p *page) agree() string {
	p.t.Helper()
	// The notice of a success goes by itself, so it is kept as it appears.
	evaluate[bool](p, `{
		const notice = document.getElementById("notice");
		notice.replaceChildren();
		window.outcome = "";
		new MutationObserver(() => window.outcome ||= notice.textContent).observe(notice, {childList: true});
	} true`)
	p.press("#confirm-yes")
	var outcome string
	labtest.Eventually(p.t, func() error {
		if outcome = evaluate[string](p, "window.outcome"); outcome == "" {
			return errors.New("the page says nothing of the outcome")
		}
		return nil
	})
	return outcome
}

func button(verb string) string { return fmt.Sprintf("button[data-key=%q]", verb) }
func card(title string) string  { return fmt.Sprintf("section[data-key=%q]", title) }
func cell(cluster, shape string) string {
	return fmt.Sprintf("#cell-%s[data-shape=%q]", cluster, shape)
}
