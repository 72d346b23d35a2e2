#!/usr/bin/env bash
# Packs the programs in a folder, with the last commit's manifests and manual, as a release archive. `make dist` runs it.
#
#   dist.sh FOLDER ARCHIVE.tar.gz
set -euo pipefail

name=$(basename "$2" .tar.gz)
programs=()
for program in "$1"/*; do
	programs+=("--add-file=$program")
done
# Git gives every entry the commit's time and the owner root, so the same commit gives the same bytes.
git -c tar.umask=022 archive --output="$2" --prefix="$name/bin/" "${programs[@]}" --prefix="$name/" HEAD \
	LICENSE README.md CONTRIBUTING.md docs manifests ':(exclude)*.go' ':(exclude)*.sh' ':(exclude)*/testdata/*'
