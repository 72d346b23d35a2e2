package lab

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Kubeconfig is the administrator's file for a cluster, such as "hub" or "spoke-1", of the lab in dir.
func Kubeconfig(dir, cluster string) string { return folder(dir).path(cluster + ".kubeconfig") }

// Config reads that file. It sets no rate limit, which would slow a test and be measured by a benchmark.
func Config(dir, cluster string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", Kubeconfig(dir, cluster))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}
