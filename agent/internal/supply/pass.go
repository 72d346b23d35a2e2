package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/api/v1alpha1"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	retryEvery = 2 * time.Second
	// headStart lets Argo CD see a supply before its Application, which would otherwise fail until its next refresh.
	headStart = 250 * time.Millisecond
	// An object is written writeBurst times at once, then once each writeEvery, so that a fight with another controller is slow.
	writeBurst = 10
	writeEvery = 10 * time.Second
)

var (
	errForeign   = errors.New("an object of that name is not Towline's")
	errContested = errors.New("something on the cluster keeps changing it; its managedFields say what")
)

// pass places projects and then Secrets, and removes in reverse. It returns false if it should be repeated.
func (k *Keeper) pass(ctx context.Context) (done bool) {
	if k.cluster.Stance().Autonomous {
		return true
	}
	k.discover()
	items := k.begin()
	done, news := true, false
	uses := k.usesFor(items)
	usable := sets.New[string]()
	lacks := map[*item]judge.Verdict{}
	var unused []*item
	for _, it := range items {
		if it.withdrawal != nil && (it.withdrawal.GetAtOnce() || !slices.ContainsFunc(uses, k.usedBy(it))) {
			unused = append(unused, it)
			continue
		}
		lack, settled := k.place(ctx, it, usable)
		lacks[it], done = lack, done && settled
		if it.usable {
			usable.Insert(it.name)
		}
	}
	time.Sleep(time.Until(k.wrote.Add(headStart)))
	for it, lack := range lacks {
		news = k.record(it, lack) || news
	}
	for _, it := range slices.Backward(unused) {
		if !k.mayWrite(it) {
			break // whatever stopped it has asked for another pass
		}
		if err := k.remove(ctx, it); err != nil {
			k.log.Warn("cannot remove a supply; retrying", "error", k.explain(it, err).Message)
			done = false
			break
		}
		news = true
	}
	if k.end() || news {
		k.cluster.Wake()
	}
	return done
}

// discover takes on the marked objects that the agent does not know, as they are.
func (k *Keeper) discover() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.released {
		return
	}
	lingering := sets.New[types.UID]()
	for kind, s := range k.shelves {
		for _, cached := range s.cached.List() {
			o := cached.(*object)
			switch id := (key{kind, o.Name}); {
			case k.deleted.Has(o.UID):
				lingering.Insert(o.UID)
			case o.marked && k.items[id] == nil:
				want := o.content
				if want.digest == "" {
					want.body = ""
				}
				k.put(id, want)
				k.found.Insert(id)
				k.outbox.Wake()
			}
		}
	}
	k.deleted = lingering
}

// begin returns the items, projects first.
func (k *Keeper) begin() []*item {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.busy = true
	return slices.SortedFunc(maps.Values(k.items), func(a, b *item) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) })
}

// end reports whether a release was waiting for the pass.
func (k *Keeper) end() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.busy = false
	return k.released
}

// usesFor spares the cost of reading every Application while nothing is withdrawn.
func (k *Keeper) usesFor(items []*item) []argo.Needs {
	if !slices.ContainsFunc(items, func(it *item) bool { return it.withdrawal != nil }) {
		return nil
	}
	return k.cluster.Uses()
}

func (k *Keeper) usedBy(it *item) func(argo.Needs) bool {
	if it.kind == project {
		return func(needs argo.Needs) bool { return needs.Project == it.name }
	}
	return it.want.serves
}

// mayWrite is asked before each write, since a pass can outlast a suspension's arrival.
func (k *Keeper) mayWrite(it *item) bool {
	if stance := k.cluster.Stance(); stance.Suspended || stance.Autonomous {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.items[it.key] == it
}

// place returns why an item is not in place, if it is not, and whether only an event can change that.
func (k *Keeper) place(ctx context.Context, it *item, usable sets.Set[string]) (lack judge.Verdict, settled bool) {
	s := k.shelves[it.kind]
	cached := s.peek(it.name)
	it.usable = it.kind == project && cached != nil && (cached.marked || it.want.allowLocal)
	switch {
	case cached != nil && !cached.marked && it.want.allowLocal:
		return judge.Verdict{}, true
	case cached != nil && !cached.marked:
		return k.explain(it, errForeign), true
	case it.want.problem != "":
		return judge.Failed(s.layer, fmt.Sprintf("AppProject %s cannot be sent: %s", it.name, it.want.problem)), true
	case it.want.body == "" && it.kind == repository:
		return judge.Verdict{}, true // the hub may never send it again, and Argo CD says whether it works
	case it.want.body == "":
		return judge.Awaiting(s.layer, fmt.Sprintf("%s %s was edited on the cluster; waiting for the hub to send it again", s.kind, it.name)), true
	case cached.has(it.want):
		return judge.Verdict{}, true
	case it.kind == repository && !usable.Has(it.want.project), !k.mayWrite(it):
		return k.lackOf(it), true
	case time.Now().Before(it.retryAt):
		return k.lackOf(it), false
	}
	switch err := k.write(ctx, it); {
	case err == nil:
		it.usable = it.kind == project
		return judge.Verdict{}, true
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), errors.Is(err, errForeign) && it.kind == project:
		return k.lackOf(it), false // the cache is behind
	default:
		it.retryAt = time.Now().Add(retryEvery)
		return k.explain(it, err), false
	}
}

// write reads past the cache, which may not show the last write yet.
func (k *Keeper) write(ctx context.Context, it *item) error {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	s := k.shelves[it.kind]
	live, err := s.get(ctx, it.name)
	if err != nil {
		return err
	}
	if live != nil {
		if o := s.read(live); !o.marked {
			return errForeign
		} else if o.has(it.want) {
			return nil
		}
	}
	if it.writes == nil {
		it.writes = rate.NewLimiter(rate.Every(writeEvery), writeBurst)
	}
	if it.writes.Tokens() < 1 {
		return errContested
	}
	if err = s.write(ctx, it.name, live, it.want); err == nil {
		it.writes.Allow()
		k.wrote = time.Now()
		k.log.Info("wrote a supply", "kind", s.kind, "name", it.name)
	}
	return err
}

func (k *Keeper) remove(ctx context.Context, it *item) error {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	s := k.shelves[it.kind]
	live, err := s.get(ctx, it.name)
	if err != nil {
		return err
	}
	if live != nil && s.read(live).marked {
		err := s.client.Delete(ctx, it.name, *metav1.NewRVDeletionPrecondition(live.GetResourceVersion()))
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		k.deleted.Insert(live.GetUID())
		k.log.Info("removed a supply", "kind", s.kind, "name", it.name)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.items[it.key] == it {
		delete(k.items, it.key)
	}
	return nil
}

// explain never passes on what the server says of a Secret, since a refusal may quote the object.
func (k *Keeper) explain(it *item, err error) judge.Verdict {
	s := k.shelves[it.kind]
	subject := s.kind + " " + it.name
	switch {
	case errors.Is(err, errForeign) && it.kind == project:
		return judge.Failed(pb.Layer_LAYER_CONFLICT, fmt.Sprintf(
			"the cluster has its own %s, which may allow more than the hub's; use another project, label that one %s=true to have it replaced, or annotate the hub's %s=true",
			subject, v1alpha1.LabelSupplied, v1alpha1.AnnotationAllowLocalProject))
	case errors.Is(err, errForeign):
		return judge.Failed(pb.Layer_LAYER_CONFLICT, subject+" already exists and is not Towline's; remove it")
	case errors.Is(err, errContested):
		return judge.Awaiting(pb.Layer_LAYER_CONFLICT, subject+": "+err.Error())
	}
	verdict, refused := judge.Refusal(err)
	detail := cmp.Or(verdict.Message, err.Error())
	if it.kind == repository {
		detail = "the cluster's API server did not take the change: " + cmp.Or(string(apierrors.ReasonForError(err)), "no answer")
	}
	switch {
	case !refused:
		return judge.Awaiting(s.layer, subject+": "+detail)
	case verdict.Layer == pb.Layer_LAYER_PERMISSION:
		return judge.Failed(verdict.Layer, subject+": "+detail)
	}
	return judge.Failed(s.layer, subject+": "+detail)
}

func (k *Keeper) lackOf(it *item) judge.Verdict {
	k.mu.Lock()
	defer k.mu.Unlock()
	return it.lack
}

// record reports whether the verdict is news.
func (k *Keeper) record(it *item, lack judge.Verdict) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if it.lack == lack {
		return false
	}
	if it.lack = lack; lack != (judge.Verdict{}) {
		k.log.Warn("a supply is not in place", "message", lack.Message)
	}
	return true
}
