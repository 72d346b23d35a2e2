#!/usr/bin/env bash
# Renders the chart's defaults as plain YAML. `make generate` runs it.
set -euo pipefail
cd "$(dirname "$0")"

header() { echo '# Generated from manifests/chart by `make generate`. DO NOT EDIT.'; }

# Helm's own comments and blank lines vary with its version.
render() {
	header
	printf '%s\n' --- 'apiVersion: v1' 'kind: Namespace' 'metadata:' '  name: towline-system'
	helm template towline ../chart --namespace towline-system --set "expose.type=$1" | grep -v -e '^# Source: ' -e '^$'
}

render Route >openshift/towline.yaml
render LoadBalancer >kubernetes/towline.yaml
{ header && cat ../chart/crds/*.yaml; } >crds/crds.yaml
