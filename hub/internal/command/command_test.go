package command

import (
	"strings"
	"testing"
	"time"

	pb "towline.io/towline/proto/towline/v1"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

const issued = `{"issued":"2030-01-07T12:00:00.000000Z",`

func TestParseNamesWhatIsWrong(t *testing.T) {
	for annotation, want := range map[string]string{
		`sync`:            "invalid character",
		`{"verb":"Sync"}`: "issued must be",
		`{"issued":"2030-01-07T12:06:00.000000Z","verb":"Sync"}`: "ahead of the hub's clock",
		issued + `"verb":"sync"}`:                                "verb must be",
		issued + `"verb":"Sync","cluster":"a"}`:                  `unknown field "cluster"`,
		issued + `"verb":"Sync","selector":"a=b=c"}`:             "selector:",
		issued + `"verb":"Sync","timeout":"169h"}`:               "timeout must be",
		issued + `"verb":"Refresh","prune":true}`:                "prune goes only with Sync",
	} {
		if _, err := Parse(annotation, "", noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", annotation, err, want)
		}
	}
}

func TestACommandIsDueUntilItIsAnsweredOrExpires(t *testing.T) {
	r, err := Parse(issued+`"verb":"Sync","prune":true,"timeout":"10m"}`, "", noon)
	if err != nil {
		t.Fatal(err)
	}
	due := r.Due(&pb.CommandResult{Sequence: r.Sequence - 1}, noon.Add(9*time.Minute))
	if !due.GetSync().GetPrune() || due.GetTimeoutMillis() != time.Minute.Milliseconds() || due.GetSequence() != noon.UnixMilli() {
		t.Errorf("sent %v", due)
	}
	if answered, expired := r.Due(&pb.CommandResult{Sequence: r.Sequence}, noon), r.Due(nil, noon.Add(10*time.Minute)); answered != nil || expired != nil {
		t.Errorf("sent %v once answered and %v once expired", answered, expired)
	}
}
