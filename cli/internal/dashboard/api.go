package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/drift"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/view"
	"towline.io/towline/internal/answer"
)

const (
	maxBodyBytes  = 4 << 10
	actionTimeout = 30 * time.Second
)

// refusal is an error with its own HTTP status.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// endpoint answers a request with JSON, or with a notice of why not.
func endpoint[T any](answer func(*http.Request) (T, error)) http.Handler {
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if value, err := answer(r); err != nil {
			fail(w, err)
		} else {
			reply(w, http.StatusOK, value)
		}
	}), maxBodyBytes)
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if refused, ok := errors.AsType[refusal](err); ok {
		status = refused.status
	} else if apierrors.IsForbidden(err) {
		status = http.StatusForbidden
	}
	reply(w, status, notice{err.Error()})
}

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only once the page has gone
}

func (f *fleet) cluster(r *http.Request) (clusterDetail, error) {
	s, name := f.look(), r.PathValue("name")
	item, found, _ := s.clusters.GetByKey(name)
	if !found {
		return clusterDetail{}, refusal{http.StatusNotFound, fmt.Sprintf("cluster %q is not enrolled, or you may not watch FleetClusters", name)}
	}
	return detailOf(view.OfCluster(item.(*v1alpha1.FleetCluster), s.replicas), s.managed(name).Labels), nil
}

func (f *fleet) appClusters(r *http.Request) (clusters answer.Clusters, err error) {
	question := v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionClusters, Application: r.PathValue("name")}
	err = f.hub.Ask(r.Context(), r.PathValue("namespace"), question, &clusters)
	return clusters, err
}

func (f *fleet) why(r *http.Request) (chain answer.Why, err error) {
	question := v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionWhy, Application: r.PathValue("name"), Cluster: r.PathValue("cluster")}
	err = f.hub.Ask(r.Context(), r.PathValue("namespace"), question, &chain)
	return chain, err
}

func (f *fleet) drift(r *http.Request) (driftReport, error) {
	app := &v1alpha1.FleetApplication{}
	if err := f.hub.Get(r.Context(), r.PathValue("namespace"), r.PathValue("name"), app); err != nil {
		return driftReport{}, err
	}
	report, err := drift.Find(r.Context(), f.hub, app, drift.Options{Clusters: r.URL.Query()["cluster"], Limit: drift.DefaultLimit})
	if err != nil {
		return driftReport{}, err
	}
	var text strings.Builder
	err = report.Print(output.NewPrinter(&text), "")
	return driftReport{report, text.String()}, err
}

func (f *fleet) action(r *http.Request) (notice, error) {
	var asked action
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		return notice{}, refusal{http.StatusBadRequest, fmt.Sprintf("read the action: %v", err)}
	}
	ctx, cancel := context.WithTimeout(r.Context(), actionTimeout)
	defer cancel()
	var done string
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		done, err = act(ctx, f.hub, asked)
		return err
	})
	if f.probed.Load().replicas.Down() {
		done += " No hub is running, so this waits for one."
	}
	return notice{done}, err
}
