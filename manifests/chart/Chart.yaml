apiVersion: v2
name: towline
description: Delivers Argo CD Applications to the clusters that an RHACM Placement selects
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0" # for the preStop sleep
keywords: [argo-cd, gitops, open-cluster-management, rhacm]
