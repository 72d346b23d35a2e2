package supply

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/render"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const (
	maxDigestBytes = 64
	// fillBytes is generous, since what does not fit arrives after its orders.
	fillBytes = 8 * wire.BatchBytes
)

// exchange is the supplies of one stream. It holds digests, and no content.
type exchange struct {
	topic   *Topic
	cluster string
	wake    func()

	mu sync.Mutex
	// needs are by app. complete is true while they cover every order of the cluster.
	needs    map[string]*need
	complete bool
	// held has the digest of what the agent has, or has been sent.
	held map[key]string
	// withdrawn has the digests of the Secrets that the agent keeps for as long as an Application uses them.
	withdrawn map[key]string
	// sources say what each Secret is for. They outlast the need and the app's right to it, so that it can be revoked.
	sources map[string]render.Source
	// translated spares translating a project again until it changes.
	translated map[key]translation
	// refuses is true if the cluster's owner has locked it in Autonomous mode.
	refuses bool
}

type key struct {
	kind towlinev1.SupplyKind
	name string
}

type translation struct {
	from   *project.Project
	digest string
}

// Absorb implements stream.Exchange.
func (e *exchange) Absorb(update *towlinev1.Status) error {
	news, err := e.absorb(update)
	if news {
		e.wake()
	}
	return err
}

func (e *exchange) absorb(update *towlinev1.Status) (news bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if standing := update.GetStanding(); standing != nil {
		refuses := standing.GetLocked() && standing.GetMode() == towlinev1.Mode_MODE_AUTONOMOUS
		e.refuses, news = refuses, refuses != e.refuses
	}
	for _, h := range update.GetStock().GetHeld() {
		id := key{h.GetKind(), h.GetName()}
		if _, known := e.held[id]; known {
			continue // what was sent has replaced it
		}
		if len(id.name) > validation.DNS1123SubdomainMaxLength || len(h.GetDigest()) > maxDigestBytes {
			return false, status.Errorf(codes.InvalidArgument, "a supply's name may have %d bytes, and its digest %d", validation.DNS1123SubdomainMaxLength, maxDigestBytes)
		}
		if len(e.held) >= wire.MaxSupplies {
			return false, status.Errorf(codes.ResourceExhausted, "a cluster may hold %d AppProjects and repository Secrets", wire.MaxSupplies)
		}
		e.held[id], news = h.GetDigest(), true
	}
	return news, nil
}

// Follow implements stream.Follower.
func (e *exchange) Follow(orders map[string]*towlinev1.Apply, complete bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.complete = complete
	for app, apply := range orders {
		if apply == nil {
			delete(e.needs, app)
		} else {
			e.needs[app] = e.topic.needOf(app, apply)
		}
	}
}

// Fill implements stream.Exchange.
func (e *exchange) Fill(batch *towlinev1.Orders) {
	supplies, more := e.take()
	if len(supplies) > 0 {
		batch.Supplies = &towlinev1.Supplies{Supplies: supplies}
	}
	if more {
		e.wake()
	}
}

func (e *exchange) take() (supplies []*towlinev1.Supply, more bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	size := 0
	for _, s := range e.due() {
		if size >= fillBytes {
			return supplies, true
		}
		supplies, size = append(supplies, s), size+proto.Size(s)
		e.sent(s)
	}
	return supplies, false
}

func (e *exchange) sent(s *towlinev1.Supply) {
	id := key{s.Kind, s.Name}
	delete(e.withdrawn, id)
	if s.GetWithdrawal() == nil {
		e.held[id] = s.Digest
		return
	}
	if id.kind == kindRepository && !s.GetWithdrawal().GetAtOnce() && len(e.withdrawn) < wire.MaxSupplies {
		e.withdrawn[id] = e.held[id]
	}
	delete(e.held, id)
	delete(e.translated, id)
}

func (e *exchange) behind() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.due()) > 0
}

func (e *exchange) forgetTranslations() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.translated)
}

// Describe implements stream.Exchange. A supply's fault shows on the apps that need it.
func (*exchange) Describe(*v1alpha1.FleetClusterStatus) {}

// Close implements stream.Exchange.
func (e *exchange) Close() { e.topic.close(e) }
