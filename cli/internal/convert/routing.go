package convert

import (
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"towline.io/towline/internal/destination"
)

// How RHACM's pull model and Argo CD say where an Application goes.
const (
	pullLabel           = "apps.open-cluster-management.io/pull-to-ocm-managed-cluster"
	clusterAnnotation   = "apps.open-cluster-management.io/ocm-managed-cluster"
	namespaceAnnotation = "apps.open-cluster-management.io/ocm-managed-cluster-app-namespace"
	serverAnnotation    = "apps.open-cluster-management.io/destination-server"
	nameAnnotation      = "apps.open-cluster-management.io/destination-name"
	skipAnnotation      = "argocd.argoproj.io/skip-reconcile"
)

const enrollmentNamespace = "left out: the Application goes in the Argo CD namespace that the cluster's FleetEnrollment names"

// takeRouting checks that each Application goes to the cluster that it was generated for, and removes what says so.
func (c *converter) takeRouting() {
	meta, path := c.set.Spec.Template.Metadata, templatePath.Child("metadata")
	pull := false
	if value, ok := meta.Labels[pullLabel]; ok {
		path := path.Child("labels").Key(pullLabel)
		var err error
		if pull, err = strconv.ParseBool(c.translate(value, path)); err != nil {
			c.refuse(path, "must be true or false, alike for every cluster")
		}
		delete(meta.Labels, pullLabel)
	}
	c.takeAnnotations(meta.Annotations, pull, path.Child("annotations"))
	c.takeDestination(pull, templatePath.Child("spec", "destination"))
}

func (c *converter) takeAnnotations(annotations map[string]string, pull bool, path *field.Path) {
	if pull && !c.isParameter(annotations[clusterAnnotation], "name", "clusterName") {
		c.refuse(path.Key(clusterAnnotation), "must be the parameter name alone, since each cluster of the Placement gets its own Application")
	}
	for _, key := range sortedKeys(annotations) {
		switch value, path := annotations[key], path.Key(key); key {
		case clusterAnnotation:
			if !pull {
				c.note(path, "left out: it has no effect without the pull label")
			}
		case skipAnnotation:
			if skip, err := strconv.ParseBool(value); !pull && (skip || err != nil) {
				c.refuse(path, "without the pull label this stops the Application, and Towline would run it; remove it")
			}
		case serverAnnotation, nameAnnotation:
			if value != "" && value != destination.LocalServer && value != destination.LocalName {
				c.refuse(path, "a cluster's Argo CD deploys to that cluster only; remove it")
			}
		case namespaceAnnotation:
			c.note(path, enrollmentNamespace)
		case "argocd.argoproj.io/refresh", "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id":
			c.note(path, "left out: Towline does not pass it on to a cluster")
		default:
			continue
		}
		delete(annotations, key)
	}
}

func (c *converter) takeDestination(pull bool, path *field.Path) {
	destination, ok := c.set.Spec.Template.Spec["destination"].(map[string]any)
	if !ok {
		c.refuse(path, "must be an object, such as {namespace: orders, server: '{{server}}'}")
		return
	}
	// The pull model overwrites both fields, whatever they hold.
	if !pull {
		server, _ := destination["server"].(string)
		name, _ := destination["name"].(string)
		const elsewhere = "must be the parameter %s alone: the Application goes elsewhere now, and Towline would deploy it to each cluster of the Placement"
		if server != "" && !c.isParameter(server, "server") {
			c.refuse(path.Child("server"), elsewhere, "server")
		}
		if name != "" && !c.isParameter(name, "name", "clusterName") {
			c.refuse(path.Child("name"), elsewhere, "name")
		}
		if (server == "") == (name == "") {
			c.refuse(path, "needs either server or name")
		}
	}
	delete(destination, "server")
	delete(destination, "name")
	for _, key := range sortedKeys(destination) {
		if key != "namespace" {
			c.refuse(path.Child(key), unknownField)
		}
	}
}
