package inventory

import (
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// maxHeldBytes bounds the whole Applications that wait to be written, over all clusters. One that comes beyond it is
// dropped, and asked for again.
const maxHeldBytes = 32 << 20

// exchange is what one stream has said.
type exchange struct {
	topic   *Topic
	cluster string
	wake    func()

	mu               sync.Mutex
	welcomed, closed bool
	entries          map[string]entry
	// complete is true once the entries are the whole list, but for those omitted.
	complete bool
	omitted  int32
	// projects is nil until they are heard of.
	projects []v1alpha1.LocalProject
	requests map[string]*request
	// obstacles say why an Application has no mirror.
	obstacles map[string]obstacle
}

type entry struct {
	v1alpha1.LocalApplication
	digest string
}

// request is for one whole Application.
type request struct {
	sent    bool
	expires time.Time
	// answer stays encoded, so that its length is the memory that it holds.
	answer []byte
}

type obstacle struct {
	reason string
	retry  time.Time
}

// Absorb implements stream.Exchange.
func (e *exchange) Absorb(update *towlinev1.Status) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	news := update.GetInventory()
	if news == nil || e.closed {
		return nil
	}
	for _, name := range news.Gone {
		delete(e.entries, name)
		delete(e.obstacles, name)
		e.forget(name)
	}
	for _, listed := range news.Entries {
		if err := e.list(listed); err != nil {
			return err
		}
	}
	for _, whole := range news.Applications {
		if err := e.hold(whole); err != nil {
			return err
		}
	}
	if news.Census != nil {
		e.complete, e.omitted = true, min(max(news.Census.Omitted, 0), maxOmitted)
	}
	if news.Projects != nil {
		e.projects = projectsOf(news.Projects)
	}
	e.topic.copySoon(e.cluster)
	return nil
}

func (e *exchange) list(listed *towlinev1.Entry) error {
	if len(validation.IsDNS1123Subdomain(listed.Name)) > 0 || listed.Digest == "" || len(listed.Digest) > wire.MaxWordBytes {
		return status.Errorf(codes.InvalidArgument, "an inventory's entry needs an Application's name, and a digest of at most %d bytes", wire.MaxWordBytes)
	}
	if _, known := e.entries[listed.Name]; !known && len(e.entries) >= wire.MaxApps {
		return status.Errorf(codes.ResourceExhausted, "an inventory may list %d Applications", wire.MaxApps)
	}
	if e.entries == nil {
		e.entries, e.requests, e.obstacles = map[string]entry{}, map[string]*request{}, map[string]obstacle{}
	}
	e.entries[listed.Name] = entry{applicationOf(listed), listed.Digest}
	return nil
}

// hold keeps a whole Application if it was asked for.
func (e *exchange) hold(whole *towlinev1.Application) error {
	size := proto.Size(whole)
	if size > wire.MaxApplicationBytes || len(whole.Digest) > wire.MaxWordBytes {
		return status.Errorf(codes.ResourceExhausted, "an Application in an inventory may have %d bytes, and its digest %d", wire.MaxApplicationBytes, wire.MaxWordBytes)
	}
	r := e.requests[whole.Name]
	if r == nil || r.answer != nil || e.topic.held.Load()+int64(size) > maxHeldBytes {
		return nil
	}
	answer, err := proto.Marshal(whole)
	r.answer = answer
	e.topic.held.Add(int64(len(answer)))
	return err
}

// forget drops a request, and returns any answer to it.
func (e *exchange) forget(name string) []byte {
	r := e.requests[name]
	if r == nil {
		return nil
	}
	delete(e.requests, name)
	e.topic.held.Add(-int64(len(r.answer)))
	return r.answer
}

// Fill implements stream.Exchange.
func (e *exchange) Fill(batch *towlinev1.Orders) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// Only a stream that was welcomed is filled, so one that is refused never displaces another.
	if !e.welcomed && !e.closed {
		e.welcomed = true
		e.topic.register(e)
		e.topic.copySoon(e.cluster)
	}
	var names []string
	for name, r := range e.requests {
		if !r.sent {
			r.sent, names = true, append(names, name)
		}
	}
	if names != nil {
		batch.Wanted = &towlinev1.Wanted{Applications: names, Statuses: batch.Wanted.GetStatuses()}
	}
}

// Close implements stream.Exchange.
func (e *exchange) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.forgetAll()
	e.topic.unregister(e)
}

func (e *exchange) forgetAll() {
	for name := range e.requests {
		e.forget(name)
	}
}
