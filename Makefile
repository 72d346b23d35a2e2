export CGO_ENABLED := 0

# Absolute, because tests look for it from their own folders.
override TOWLINE_TOOLS := $(shell TOWLINE_TOOLS='$(TOWLINE_TOOLS)' bash e2e/tools/install.sh dir)
export TOWLINE_TOOLS

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

install := bash e2e/tools/install.sh
with-tools := PATH="$$TOWLINE_TOOLS/bin:$$PATH"
programs := ./cli/cmd/towline ./hub/cmd/towline-hub ./agent/cmd/towline-agent ./e2e/cmd/towline-lab ./agent/cmd/towline-sim
stamp := -X towline.io/towline/internal/version.stamp=$(VERSION)
release-build := go build -trimpath -buildvcs=false -ldflags '-s -w $(stamp)'

.PHONY: help build install tools browser promtool test test-unit test-e2e test-long fuzz demo bench soak dist image generate lint
# Each step already uses every core.
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

build: ## Build the programs into bin/
	go build -ldflags '$(stamp)' -o bin/ $(programs)

install: ## Install the programs into $GOBIN (default: go/bin in your home folder)
	go install -ldflags '$(stamp)' $(programs)

tools: ## Install the lab's servers and CRDs into $TOWLINE_TOOLS (default: towline in your cache folder)
	@$(install) lab

browser: ## Install Chromium for the dashboard's tests, unless it or Chrome is there
	@$(install) browser

promtool: ## Install promtool for the tests of the alerts
	@$(install) promtool

test: test-unit test-e2e ## Run every test but the long ones

test-unit: tools promtool ## Run the packages' tests, some against a real API server
	go test -p 2 ./...

test-e2e: tools browser promtool build ## Run the end-to-end tests in the lab
	go test -tags e2e -count=1 -p 1 -timeout 40m ./e2e/tests/...

test-long: tools browser build ## Run the end-to-end tests that take many minutes
	go test -tags e2e,long -count=1 -timeout 60m -run TestLong ./e2e/tests/...

fuzz: tools ## Fuzz each target for FUZZTIME (default 15s); FUZZ=regexp chooses among them
	FUZZ='$(FUZZ)' FUZZTIME='$(FUZZTIME)' bash e2e/tools/fuzz.sh

demo: tools build ## Ship an app to three spokes, cut a link, and roll back a bad commit
	bin/towline-lab demo

bench: tools build ## Run the benchmarks in the lab; BENCH='--suites pair' passes flags
	bin/towline-lab bench $(BENCH)

soak: tools build ## Run seeded faults for 20 minutes and check the promises; SOAK='--seed 7 --duration 3m' passes flags
	bin/towline-lab soak $(SOAK)

dist: ## Pack an archive for each of PLATFORMS into dist/, with their checksums
	for platform in $(subst /,-,$(PLATFORMS)); do \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(release-build) -o dist/$$platform/ $(programs) && \
		bash release/dist.sh dist/$$platform 'dist/towline-$(VERSION)-'$$platform.tar.gz || exit; \
	done
	cd dist && sha256sum 'towline-$(VERSION)-'*.tar.gz >SHA256SUMS

image: ## Build both images for amd64 and arm64 into dist/; REPOSITORY=host/path also pushes them
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch $(release-build) -o dist/$$arch/ ./hub/cmd/towline-hub ./agent/cmd/towline-agent || exit; done
	go run ./release/image --version '$(VERSION)' --out dist --push '$(REPOSITORY)' dist/amd64/towline-hub dist/arm64/towline-hub dist/amd64/towline-agent dist/arm64/towline-agent

generate: ## Regenerate the protobuf code, the deep copies, the CRDs, the plain YAML and the reference
	@$(install) generate
	cd proto && $(with-tools) buf lint && $(with-tools) buf generate
	$(with-tools) controller-gen object crd paths=./api/... output:crd:dir=manifests/chart/crds
	$(with-tools) bash manifests/kustomize/generate.sh
	go run ./release/reference kinds >docs/reference/kinds.md
	go run ./release/reference values >docs/reference/values.md
	go run ./cli/internal/reference >docs/reference/cli.md

lint: ## Run go vet and golangci-lint
	@$(install) lint
	go vet -tags e2e,long ./...
	$(with-tools) golangci-lint run --allow-serial-runners ./...
