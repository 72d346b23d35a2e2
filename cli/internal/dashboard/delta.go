package dashboard

// version changes whenever an entry may have.
type version struct {
	object, labels string // resource versions
	lapsed         bool   // whether the replica that wrote the status has stopped
}

// delta finds what has changed between passes over a collection. The zero value has seen nothing.
type delta[T any] struct {
	last, next map[string]version
	changed    map[string]*T
}

// see is called for each entry in a pass. It builds only those that have changed.
func (d *delta[T]) see(key string, at version, build func() *T) {
	d.begin()
	d.next[key] = at
	if last, known := d.last[key]; !known || last != at {
		d.changed[key] = build()
	}
	delete(d.last, key)
}

// end returns the entries that the pass found changed, and nil for each that it did not see.
func (d *delta[T]) end() map[string]*T {
	d.begin()
	changed := d.changed
	for key := range d.last {
		changed[key] = nil
	}
	*d = delta[T]{last: d.next}
	return changed
}

func (d *delta[T]) begin() {
	if d.next == nil {
		d.next, d.changed = make(map[string]version, len(d.last)), map[string]*T{}
	}
}
