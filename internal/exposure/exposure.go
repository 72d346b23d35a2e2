// Package exposure reads the address that agents dial from the object that exposes the hub.
package exposure

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of object that holds an address. Of several, every replica chooses the same, whatever their order.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource
	// Read returns errors that follow the object's name in a sentence.
	Read func(*unstructured.Unstructured) (string, error)
}

var (
	// Route is OpenShift's.
	Route = Kind{"Route", schema.GroupVersionResource{Group: "route.openshift.io", Version: "v1", Resource: "routes"}, typed(ofRoute)}
	// Service is one of type LoadBalancer.
	Service = Kind{"Service", corev1.SchemeGroupVersion.WithResource("services"), typed(ofService)}
)

func typed[T any](read func(*T) (string, error)) func(*unstructured.Unstructured) (string, error) {
	return func(u *unstructured.Unstructured) (string, error) {
		var object T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &object); err != nil {
			return "", fmt.Errorf("is unreadable: %w", err)
		}
		return read(&object)
	}
}

// route is what the hub reads of a Route.
type route struct {
	Spec struct {
		Host string `json:"host"`
		TLS  struct {
			Termination string `json:"termination"`
		} `json:"tls"`
	} `json:"spec"`
	Status struct {
		Ingress []struct {
			Host       string `json:"host"`
			Conditions []struct {
				Type    string `json:"type"`
				Status  string `json:"status"`
				Reason  string `json:"reason"`
				Message string `json:"message"`
			} `json:"conditions"`
		} `json:"ingress"`
	} `json:"status"`
}

// ofRoute takes only a host that a router has admitted: a refused one may lead to someone else's Route.
func ofRoute(r *route) (string, error) {
	if r.Spec.TLS.Termination != "passthrough" {
		return "", errors.New("would hide the agents' certificates: set its spec.tls.termination to passthrough")
	}
	var hosts []string
	problem := errors.New("has not been admitted by a router yet")
	for _, ingress := range r.Status.Ingress {
		for _, c := range ingress.Conditions {
			switch {
			case c.Type != "Admitted":
			case c.Status == "True" && ingress.Host != "":
				hosts = append(hosts, ingress.Host)
			case c.Status == "False":
				problem = fmt.Errorf("was refused by a router (%s): %s", c.Reason, c.Message)
			}
		}
	}
	if len(hosts) == 0 {
		return "", problem
	}
	if slices.Contains(hosts, r.Spec.Host) {
		return net.JoinHostPort(r.Spec.Host, "443"), nil
	}
	return net.JoinHostPort(slices.Min(hosts), "443"), nil
}

// ofService prefers a name, which outlasts the addresses behind it, and then IPv4, which more clusters can reach.
func ofService(s *corev1.Service) (string, error) {
	if s.Spec.Type != corev1.ServiceTypeLoadBalancer || len(s.Spec.Ports) == 0 {
		return "", fmt.Errorf("is of type %s: make it a LoadBalancer, or set the chart's expose.address", s.Spec.Type)
	}
	var name, v4, v6 string
	least := func(held *string, candidate string) { *held = min(cmp.Or(*held, candidate), candidate) }
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		switch ip := net.ParseIP(ingress.IP); {
		case ingress.Hostname != "":
			least(&name, ingress.Hostname)
		case ip.To4() != nil:
			least(&v4, ingress.IP)
		case ip != nil:
			least(&v6, ingress.IP)
		}
	}
	host := cmp.Or(name, v4, v6)
	if host == "" {
		return "", errors.New("has no load balancer yet; if this cluster provides none, set the chart's expose.address")
	}
	port := max(0, slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == "agents" }))
	return net.JoinHostPort(host, strconv.Itoa(int(s.Spec.Ports[port].Port))), nil
}
