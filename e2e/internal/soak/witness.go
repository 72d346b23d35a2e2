package soak

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/internal/journal"
)

// tail reads the whole lines that a file has gained.
type tail struct {
	path   string
	offset int64
}

func (t *tail) skip() error {
	info, err := os.Stat(t.path)
	if err == nil {
		t.offset = info.Size()
	}
	return err
}

func (t *tail) read(each func(line []byte) error) error {
	file, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, t.offset, 1<<62)); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		t.offset += int64(len(line))
		if err := each(line); err != nil {
			return fmt.Errorf("%s: %w", t.path, err)
		}
	}
}

// collect shows the history what the spokes have done since the last call.
func (r *run) collect() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The journal comes first, since it has the canary's deeds, which those of a real spoke must follow.
	err := r.journal.read(func(line []byte) error {
		var e journal.Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		d := deed{at: e.Time, place: place{e.Cluster, path.Base(e.App)}}
		switch e.Event {
		case journal.Apply:
			r.history.see(d.applying(e.Spec))
		case journal.Remove:
			d.act = removed
			r.history.see(d)
		case journal.Command:
			d.act, d.command = ran, e.Sequence
			r.history.see(d)
		case journal.Release:
			return fmt.Errorf("%s was released, though no cluster was unenrolled", d.place)
		}
		return nil
	})
	for _, d := range r.watched {
		r.history.see(d)
	}
	r.watched = nil
	return err
}

type info struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// applying leaves what it cannot read empty, which fails the history's checks.
func (d deed) applying(spec []byte) deed {
	var s struct {
		Source struct{ TargetRevision string }
		Info   []info
	}
	_ = json.Unmarshal(spec, &s)
	d.act, d.commit = applied, s.Source.TargetRevision
	for _, i := range s.Info {
		switch i.Name {
		case "edit":
			d.edit, _ = strconv.Atoi(i.Value)
		case "cluster":
			d.renderedFor = i.Value
		}
	}
	return d
}

// applicationDeeds compares two versions of an Application on a real spoke. Either may be nil.
func applicationDeeds(d deed, before, after *unstructured.Unstructured) (deeds []deed) {
	if before != nil && (after == nil || after.GetUID() != before.GetUID()) {
		d.act, before = removed, nil
		deeds = append(deeds, d)
	}
	if after == nil {
		return deeds
	}
	applying := func(o *unstructured.Unstructured) deed {
		spec, _ := json.Marshal(o.Object["spec"]) // it came from JSON
		return d.applying(spec)
	}
	if before == nil || applying(before) != applying(after) {
		deeds = append(deeds, applying(after))
	}
	if sequence := commanded(after); sequence != 0 && sequence != commanded(before) {
		d.act, d.command = ran, sequence
		deeds = append(deeds, d)
	}
	return deeds
}

// commanded returns the sequence of the command whose sync Argo CD has been asked for and has not ended, or 0.
func commanded(application *unstructured.Unstructured) int64 {
	if application == nil {
		return 0
	}
	var operation struct{ Info []info }
	text, _ := json.Marshal(application.Object["operation"]) // it came from JSON, which the CRD has checked
	_ = json.Unmarshal(text, &operation)
	for _, i := range operation.Info {
		if sequence, err := strconv.ParseInt(i.Value, 10, 64); err == nil && i.Name == "Towline command" {
			return sequence
		}
	}
	return 0
}

// watchSpoke notes what happens to a real spoke's Applications and Deployments until the context ends.
func (r *run) watchSpoke(ctx context.Context, name string) error {
	config, err := r.config(name)
	if err != nil {
		return err
	}
	config.Timeout = 0
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	factory := dynamicinformer.NewDynamicSharedInformerFactory(client, 0)
	watch := func(resource schema.GroupVersionResource, compare func(object, before, after *unstructured.Unstructured) []deed) error {
		note := func(old, current any) {
			if gone, ok := old.(cache.DeletedFinalStateUnknown); ok {
				old = gone.Obj
			}
			before, _ := old.(*unstructured.Unstructured)
			after, _ := current.(*unstructured.Unstructured)
			object := before
			if object == nil {
				object = after
			}
			deeds := compare(object, before, after)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.watched = append(r.watched, deeds...)
		}
		_, err := factory.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(o any) { note(nil, o) }, UpdateFunc: note, DeleteFunc: func(o any) { note(o, nil) },
		})
		return err
	}
	err = errors.Join(
		watch(schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"},
			func(object, before, after *unstructured.Unstructured) []deed {
				return applicationDeeds(deed{at: time.Now(), place: place{name, object.GetName()}}, before, after)
			}),
		watch(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
			func(object, before, after *unstructured.Unstructured) []deed {
				if before == nil || after != nil && after.GetUID() == before.GetUID() {
					return nil
				}
				return []deed{{at: time.Now(), place: place{name, object.GetNamespace()}, act: workloadRemoved}}
			}),
	)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return err
}
