package command

import (
	"testing"
	"time"
	"unicode/utf8"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// FuzzParse checks that a refusal fits a status, and that a command is bounded in time, has a verb, and runs once.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`sync`, `null`, issued + `"verb":"Sync","prune":true,"timeout":"168h"}`, issued + `"verb":"Refresh","hard":true,"clusters":["b","a"]}`,
		issued + `"verb":"Terminate","selector":"ring in (a,b),!c","application":"x"}`, issued + `"verb":"Sync","timeout":"1ns"}`, issued + `"verb":"Sync","verb":"Sync"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, annotation string) {
		r, err := Parse(annotation, "", noon)
		if err != nil {
			if why := Rejection(err); len(why) > wire.MaxTextBytes || !utf8.ValidString(why) {
				t.Errorf("the rejection does not fit a status: %q", why)
			}
			return
		}
		at := time.UnixMilli(r.Sequence)
		if r.Sequence <= 0 || at.After(noon.Add(maxLead)) || r.Expiry().Before(at) || r.Expiry().Sub(at) > maxTimeout {
			t.Errorf("issued at %s, and expires at %s", at, r.Expiry())
		}
		if r.Due(nil, at.Add(-time.Second)).GetVerb() == nil || r.Due(&pb.CommandResult{Sequence: r.Sequence}, at) != nil || r.Due(nil, r.Expiry()) != nil {
			t.Errorf("%+v is not due exactly until it is answered or expires", r)
		}
		for _, name := range r.Clusters {
			if r.Selector.Empty() && !r.Chooses(name, nil) {
				t.Errorf("%q is named and not chosen", name)
			}
		}
	})
}
