package main

import (
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"towline.io/towline/internal/prerequisite"
)

func requirements(o options) []prerequisite.API { return prerequisite.APIs(o.advertiseRoute != "") }

// preflight names the first API that is missing. Without it, caches would wait for that API and never say why.
func preflight(cfg *rest.Config, required []prerequisite.API) error {
	apis, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return err
	}
	for _, api := range required {
		if err := api.Check(apis); err != nil {
			return err
		}
	}
	return nil
}
