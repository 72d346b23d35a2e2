#!/usr/bin/env bash
# Installs pinned tools outside the checkout, where internal/toolcache finds them.
#
#   install.sh lab | generate | lint   installs what the lab, `make generate` or `make lint` needs
#   install.sh browser | promtool      installs what the tests of the dashboard or of the alerts need
#   install.sh dir                     prints the folder: $TOWLINE_TOOLS, else towline in the user's cache
#
# Each tool is made in a private folder under store/, and only then given a name that includes a hash of its pins.
# So a run that finds the name has nothing to do, and runs that overlap or are interrupted need no lock.
set -euo pipefail
export CGO_ENABLED=0 GOWORK=off

# The other pins are the go.mod files beside this script.
conda_lab=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 redis-server=8.8.0 kubernetes-helm=4.2.0 kustomize=5.8.1)
olm_api=github.com/operator-framework/api@v0.47.1
buf_version=1.66.0
golangci_lint_version=2.12.2

case $(uname) in
Darwin) root=${TOWLINE_TOOLS:-$HOME/Library/Caches/towline} ;;
*) root=${TOWLINE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/towline} ;;
esac
[[ $root == /* ]] || root=$PWD/$root
cd "$(dirname "$0")"

say() { echo "tools: $*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }

# store NAME PINS COMMAND... sets $stored to a folder that COMMAND has filled, through $out, for these pins.
store() {
	local name=$1 pins=$2 start=$SECONDS
	shift 2
	stored=$root/store/$name-$(echo "$pins $*" | git hash-object --stdin | cut -c1-12)
	[[ ! -d $stored ]] || return 0
	[[ -e $stored ]] || rm -f "$stored" # a link whose folder was deleted
	say "installing $name"
	work=$(mktemp -d "$stored.XXXXXX")
	chmod 755 "$work"
	out=$work/out
	"$@"
	# Of two overlapping runs, the first to get here wins.
	ln -sn "$out" "$stored" 2>/dev/null || rm -rf "$work"
	work=
	say "installed $name in $((SECONDS - start)) s"
}
work=
trap '[[ -z $work ]] || rm -rf "$work"' EXIT

# link PATH points the entry in bin/ at a program, in one step, since a lab may be using it.
link() {
	local name=${1##*/}
	[[ $1 != "$root/bin/$name" && $1 != "$(readlink "$root/bin/$name")" ]] || return 0
	ln -sf "$1" "$root/bin/.$name.$$"
	mv -f "$root/bin/.$name.$$" "$root/bin/$name"
}

# progress sums up the output of `go build -v` every ten seconds, and lets errors through.
progress() {
	local line modules=0 packages=0 last=$SECONDS
	while IFS= read -r line; do
		case $line in
		'go: downloading '*) modules=$((modules + 1)) ;;
		*[[:space:]]*) echo "$line" >&2 ;;
		*) packages=$((packages + 1)) ;;
		esac
		if ((SECONDS - last >= 10)); then
			say "  $modules modules downloaded, $packages packages compiled"
			last=$SECONDS
		fi
	done
}

# from_module MODULE NAME PACKAGE [LDFLAGS] builds a program at the version that MODULE/go.mod pins.
from_module() {
	store "$2" "$(cat "$1/go.mod")" go_build "$@"
	link "$stored/$2"
}

go_build() {
	# Leaving out debug information makes a cold build faster and much smaller.
	go build -C "$1" -v -buildvcs=false -gcflags=all=-dwarf=false -ldflags="-s -w ${4:-}" -o "$out/$2" "$3" 2>&1 | progress
}

go_install() { GOBIN=$out go install -v "$1" 2>&1 | progress; }

conda_create() {
	micromamba create --yes --quiet --prefix "$out" --override-channels --channel conda-forge "$@" </dev/null ||
		die "micromamba could not install $*. To build from source instead, take micromamba off PATH."
}

# from_release NAME VERSION PACKAGE installs a program that conda-forge has under the same name.
from_release() {
	if have micromamba; then
		store "$1" "" conda_create "$1=$2"
		link "$stored/bin/$1"
	else
		store "$1" "" go_install "$3@v$2"
		link "$stored/$1"
	fi
}

# pinned MODULE DEPENDENCY prints the version that MODULE/go.mod requires.
pinned() { go list -C "$1" -m -f '{{.Version}}' "$2"; }

# source_of MODULE DEPENDENCY prints the folder that holds that version.
source_of() { go mod download -C "$1" "$2" && go list -C "$1" -m -f '{{.Dir}}' "$2"; }

# apt_install PACKAGE fails unless apt-get can run with no password. Its caller looks whether the program has come.
apt_install() {
	local sudo=
	((EUID == 0)) || sudo='sudo -n'
	have apt-get && $sudo true 2>/dev/null || return 1
	say "installing $1 with apt-get"
	$sudo apt-get update -qq || say "apt-get update failed; trying the package lists at hand"
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1" </dev/null || true
}

system_redis() {
	if ! have redis-server && ! apt_install redis-server && have brew; then
		say "installing Redis with brew"
		brew install redis </dev/null || true
	fi
	have redis-server || die "Argo CD needs redis-server on PATH: install Redis (such as with 'sudo apt-get install redis-server') and run this again."
	link "$(command -v redis-server)"
}

kubernetes_from_source() {
	local version minor package name flags=
	version=$(pinned kubernetes k8s.io/kubernetes)
	minor=$(echo "$version" | cut -d. -f2)
	# Unstamped, the servers call themselves v0.0.0, and clients that check the version refuse them.
	for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
		flags+=" -X $package.gitVersion=$version -X $package.gitMajor=1 -X $package.gitMinor=$minor"
	done
	for name in kube-apiserver kube-controller-manager kubectl; do
		from_module kubernetes $name k8s.io/kubernetes/cmd/$name "$flags"
	done
}

install_helm() {
	if have micromamba; then
		store conda-forge "" conda_create "${conda_lab[@]}"
		link "$stored/bin/helm"
	else
		from_module helm helm helm.sh/helm/v4/cmd/helm "-X helm.sh/helm/v4/internal/version.version=$(pinned helm helm.sh/helm/v4)"
	fi
}

# crds PROJECT PINS COMMAND makes crds/PROJECT hold the files that COMMAND writes, replacing each in one step.
crds() {
	local dir=$root/crds/$1 file
	store "$1-crds" "$2 $(declare -f "$3")" "$3"
	mkdir -p "$dir"
	for file in "$stored"/*; do
		cmp -s "$file" "$dir/${file##*/}" && continue
		install -m 644 "$file" "$root/crds/.$$"
		mv -f "$root/crds/.$$" "$dir/${file##*/}"
	done
	for file in "$dir"/*; do
		[[ -e $stored/${file##*/} ]] || rm -f "$file"
	done
}

argocd_crds() {
	local source
	source=$(source_of argocd github.com/argoproj/argo-cd/v3)
	mkdir "$out"
	cp "$source"/manifests/crds/*-crd.yaml "$out"
}

ocm_crds() {
	local source file
	source=$(source_of ../.. open-cluster-management.io/api)
	mkdir "$out"
	cp "$source"/addon/v1alpha1/*_addontemplates.crd.yaml "$source"/work/v1/*.crd.yaml "$source"/cluster/*/*.crd.yaml "$out"
	# The lab has no conversion webhook, so an addon stored as v1alpha1 would lose its v1beta1 fields.
	for file in "$source"/addon/v1beta1/*.crd.yaml; do
		awk '/^(  - |    )name: v/ { version = $NF }
			/^    storage: / { $0 = "    storage: " (version == "v1beta1" ? "true" : "false") }
			{ print }' "$file" >"$out/${file##*/}"
	done
}

olm_crds() {
	local source
	go mod download -C "$work" "$olm_api" # outside every module, since none depends on it
	source=$(go list -C "$work" -m -f '{{.Dir}}' "$olm_api")
	mkdir "$out"
	cp "$source"/crds/*_{subscriptions,operatorgroups,installplans,clusterserviceversions}.yaml "$out"
}

lab() {
	local name argocd ocm
	if have micromamba; then
		store conda-forge "" conda_create "${conda_lab[@]}"
		for name in kube-apiserver kube-controller-manager kubectl redis-server kustomize; do
			link "$stored/bin/$name"
		done
	else
		system_redis
		kubernetes_from_source
		from_module kustomize kustomize sigs.k8s.io/kustomize/kustomize/v5
	fi
	install_helm
	# Packaged etcd is 3.4, which cannot tell a watch on a quiet resource that it is up to date.
	from_module etcd etcd go.etcd.io/etcd/server/v3
	from_module argocd argocd github.com/argoproj/argo-cd/v3/cmd
	argocd=$(pinned argocd github.com/argoproj/argo-cd/v3)
	ocm=$(pinned ../.. open-cluster-management.io/api)
	crds argocd "$argocd" argocd_crds
	crds ocm "$ocm" ocm_crds
	crds olm "$olm_api" olm_crds
}

# These are among the places where chromedp looks.
have_browser() {
	have chromium || have chromium-browser || have google-chrome || [[ -d /Applications/Chromium.app || -d '/Applications/Google Chrome.app' ]]
}

browser() {
	have_browser || apt_install chromium || true
	have_browser || die "the dashboard's tests need Chromium or Chrome: install one (such as with 'sudo apt-get install chromium') and run this again."
}

# debian_promtool needs no root, and only unpacks the package, since installing it would start a Prometheus.
debian_promtool() (
	cd "$work"
	mkdir -p lists/partial
	apt=(apt-get -qq -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work/lists" -o "APT::Sandbox::User=$(id -un)")
	"${apt[@]}" update || say "apt-get update failed; trying the package lists that came"
	# Newer releases have it as a package of its own.
	"${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus
	dpkg-deb --extract ./*.deb all
	install -D all/usr/bin/promtool "$out/promtool"
	rm -rf all lists ./*.deb
)

# conda-forge's Prometheus has no promtool, and building it takes every cloud's SDK.
promtool() {
	if ! type -P promtool >/dev/null && have apt-get; then
		store promtool "" debian_promtool
		link "$stored/promtool"
		return
	fi
	type -P promtool >/dev/null || ! have brew || brew install prometheus </dev/null || true
	type -P promtool >/dev/null || die "the alerts' tests need promtool on PATH: install Prometheus and run this again."
	link "$(type -P promtool)"
}

generate() {
	install_helm
	from_release buf $buf_version github.com/bufbuild/buf/cmd/buf
	from_module dev controller-gen sigs.k8s.io/controller-tools/cmd/controller-gen
	from_module dev protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	from_module dev protoc-gen-go-grpc google.golang.org/grpc/cmd/protoc-gen-go-grpc
}

lint() {
	from_release golangci-lint $golangci_lint_version github.com/golangci/golangci-lint/v2/cmd/golangci-lint
}

case ${1:-} in
dir) echo "$root" ;;
lab | browser | promtool | generate | lint)
	have go && have git || die "go and git must be on PATH."
	mkdir -p "$root/bin" "$root/store"
	"$1"
	;;
*) die "usage: install.sh lab | browser | promtool | generate | lint | dir" ;;
esac
