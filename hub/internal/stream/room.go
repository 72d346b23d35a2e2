package stream

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var errFull = status.Errorf(codes.ResourceExhausted, "a cluster may hold %d apps", wire.MaxApps)

// makeRoom reports whether a report on an app can be kept. A full agent answers one order more with a refusal, which
// must not cost it the stream: that takes the place of an app that no ledger names, a removed one if there is any.
func (s *session) makeRoom(app string) (bool, error) {
	if s.reports[app] != nil || len(s.reports) < wire.MaxApps {
		return true, nil
	}
	if s.ledger(app) == nil {
		if s.crowded {
			return false, nil // it may be the one that made way
		}
		return false, errFull
	}
	var spare *towlinev1.Report
	for name, r := range s.reports {
		if s.ledger(name) == nil {
			if spare = r; r.State == towlinev1.State_STATE_REMOVED {
				break
			}
		}
	}
	if spare == nil {
		return false, errFull
	}
	delete(s.reports, spare.App)
	s.crowded = true
	return true, nil
}
