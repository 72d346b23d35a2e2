package command

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

// page reads a dashboard's stream as its scripts do. It has its own types, so that a changed key fails a test.
type page struct {
	*fixture
	address string
	events  *bufio.Reader
	// The update is the last one, and the maps are the sum of all.
	update   pageUpdate
	clusters map[string]*pageCluster
	apps     map[string]*pageApp
	removals map[string]*pageRemoval
}

type pageUpdate struct {
	Reset bool
	Hub   struct {
		Loading, Unchecked bool
		Lost, Down         string
		LostSince          time.Time
		Hidden             []string
	}
	Clusters map[string]*pageCluster
	Apps     map[string]*pageApp
	Removals map[string]*pageRemoval
}

type pageCluster struct {
	State, Link string
	Labels      map[string]string
}

type pageApp struct {
	Ready  string
	Paused bool
	Status v1alpha1.FleetApplicationStatus
	Offers []pageOffer
}

type pageRemoval struct {
	ID, Message string
	Offer       *pageOffer
}

type pageOffer struct {
	Action   map[string]string
	Question string
}

// open starts a dashboard, and returns once it has read the fleet.
func (f *fixture) open(args ...string) *page {
	f.Helper()
	run := f.start(append([]string{"dashboard"}, args...)...)
	f.Cleanup(func() { run.exits(0) })
	apitest.Eventually(f, func() error {
		select {
		case <-run.done:
			f.Fatalf("the dashboard ended: %s", &run.log)
		default:
		}
		return run.out.holds("http://127.0.0.1:")
	})
	p := &page{
		fixture: f, address: strings.TrimSpace(run.out.String()),
		clusters: map[string]*pageCluster{}, apps: map[string]*pageApp{}, removals: map[string]*pageRemoval{},
	}
	stream, err := http.Get(p.address + "api/events")
	f.must(err)
	f.Cleanup(func() { stream.Body.Close() })
	p.events = bufio.NewReader(stream.Body)
	if p.next(); !p.update.Reset {
		f.Error("the first update is no reset")
	}
	p.until(func() bool { return !p.update.Hub.Loading })
	return p
}

func (p *page) next() {
	p.Helper()
	for {
		line, err := p.events.ReadBytes('\n')
		if err != nil {
			p.Fatalf("%v; the hub stood at %+v", err, p.update.Hub)
		}
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			p.update = pageUpdate{}
			p.must(json.Unmarshal(data, &p.update))
			merge(p.clusters, p.update.Clusters)
			merge(p.apps, p.update.Apps)
			merge(p.removals, p.update.Removals)
			return
		}
	}
}

func merge[T any](all, changes map[string]*T) {
	for key, value := range changes {
		if all[key] = value; value == nil {
			delete(all, key)
		}
	}
}

// until fails the test when the command's time runs out, which ends the stream.
func (p *page) until(holds func() bool) {
	p.Helper()
	for !holds() {
		p.next()
	}
}

// offer waits until the app "orders" offers a verb.
func (p *page) offer(verb string) pageOffer {
	p.Helper()
	for ; ; p.next() {
		for _, offer := range p.apps[p.ns+"/orders"].Offers {
			if offer.Action["verb"] == verb {
				return offer
			}
		}
	}
}

func (p *page) take(offer pageOffer, status int, want ...string) {
	p.Helper()
	body, err := json.Marshal(offer.Action)
	p.must(err)
	p.call(http.MethodPost, "api/actions", string(body), status, want...)
}

// call does not stop the test, so that it can run beside the test's goroutine.
func (p *page) call(method, path, body string, status int, want ...string) {
	p.Helper()
	request, _ := http.NewRequestWithContext(p.Context(), method, p.address+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.Error(err)
		return
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		p.Errorf("%s: status %d, want %d: %s %v", path, response.StatusCode, status, got, err)
	}
	for _, text := range want {
		if !bytes.Contains(got, []byte(text)) {
			p.Errorf("%s: %q is not in %s", path, text, got)
		}
	}
}
