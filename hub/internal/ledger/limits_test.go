package ledger

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
)

func stored(t testing.TB, plain []byte) v1alpha1.FleetRolloutSpec {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	_, err := w.Write(plain)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return v1alpha1.FleetRolloutSpec{Format: format, Payload: packed.Bytes()}
}

func TestAPayloadThatExpandsIsRefusedByName(t *testing.T) {
	for _, test := range []struct{ plain, want string }{
		{`{"epoch":"e"}` + strings.Repeat(" ", maxDecodedBytes), "limit of 32 MiB"},
		{`{"epoch":"e\\","revisions":[` + strings.Repeat("{},", 300_000) + `{}]}`, "limit of 128 MiB in memory"},
		{`{"epoch":"e","history":[` + strings.Repeat("0,", 600_000) + `0]}`, "limit of 128 MiB in memory"},
		{`{"epoch":"e","outside":{"a":-1}}`, "names a wave"},
		{`{"epoch":"e","rollout":{"passed":-1}}`, "names a wave"},
	} {
		if _, err := Decode(stored(t, []byte(test.plain))); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40s: got %v, want %q", test.plain, err, test.want)
		}
	}
	if _, err := Decode(stored(t, []byte(`{"epoch":"\"`+strings.Repeat("{,", 600_000)+`"}`))); err != nil {
		t.Errorf("text was counted as values: %v", err)
	}
}

func TestWhatCouldNotBeReadIsNotWritten(t *testing.T) {
	l := fleetOf(1, 1)
	l.Revisions[0].Template.Spec.Raw = []byte(`{"a":[` + strings.Repeat("0,", 600_000) + `0]}`)
	if _, err := Encode(l); !errors.Is(err, ErrTooLarge) {
		t.Errorf("error: %v", err)
	}
}

func TestTheMostClustersThatAnAppMayHaveFit(t *testing.T) {
	if _, err := Encode(fleetOf(20_000, 1)); err != nil {
		t.Error(err)
	}
}

// FuzzDecode checks that a ledger that is accepted can be served, and gives the same orders once it is stored again.
// It varies the JSON, since almost no change to the compressed form passes the checksum.
func FuzzDecode(f *testing.F) {
	l := fleetOf(4, 1)
	l.Commanded = sets.KeySet(l.Members)
	spec, err := Encode(l)
	if err != nil {
		f.Fatal(err)
	}
	r, err := gzip.NewReader(bytes.NewReader(spec.Payload))
	if err != nil {
		f.Fatal(err)
	}
	plain, err := io.ReadAll(r)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(plain)
	f.Add([]byte(`{"epoch":"e","revisions":[{"number":1,"template":{"spec":{}}}],"groups":[{"revision":1,"inputs":{"o":[7]},"clusters":["a","a"]}],"waves":"AQIDBA==","chosen":"AAE="}`))
	f.Add([]byte(`{"epoch":"e","groups":[{"remove":"Orphan","clusters":["a"]}],"outside":{"a":300},"history":[{"number":1,"created":"2030-01-07T12:00:00Z"}]}`))
	f.Fuzz(func(t *testing.T, plain []byte) {
		l, err := Decode(stored(t, plain))
		if err != nil {
			return
		}
		spec, err := Encode(l)
		if err != nil {
			t.Fatal(err)
		}
		back, err := Decode(spec)
		if err != nil {
			t.Fatal(err)
		}
		if len(back.Members) != len(l.Members) || !maps.Equal(back.Rollout.Waves, l.Rollout.Waves) || !back.Commanded.Equal(l.Commanded) {
			t.Fatalf("%+v came back as %+v", l, back)
		}
		for name, a := range l.Members {
			want, wantErr := l.Order(name)
			got, gotErr := back.Order(name)
			if (gotErr == nil) != (wantErr == nil) || got.String() != want.String() || !a.Equal(*back.Members[name]) {
				t.Errorf("%s: %v (%v), want %v (%v)", name, got, gotErr, want, wantErr)
			}
		}
	})
}
