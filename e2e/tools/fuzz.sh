#!/usr/bin/env bash
# Runs the fuzz tests in turn, from the module's root. A find is saved in its package's testdata/fuzz, where go test runs it.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
corpus=$(go env GOCACHE)/fuzz
failed=0

for dir in $(grep -rlE '^func Fuzz' --include='*_test.go' . | xargs -n 1 dirname | sort -u); do
	targets=$(grep -hoE '^func Fuzz\w+' "$dir"/*_test.go | cut -c 6- | grep -E "${FUZZ:-.}") || continue
	# go test -fuzz would instrument every dependency too, and so rebuild them all.
	go test -c -o "$scratch/fuzz.test" -gcflags='towline.io/towline/...=-d=libfuzzer' "$dir"
	for target in $targets; do
		echo "$dir $target"
		(cd "$dir" && "$scratch/fuzz.test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "${FUZZTIME:-15s}" \
			-test.fuzzminimizetime 100x -test.parallel 1 -test.fuzzcachedir "$corpus/towline.io/towline/$dir") || failed=1
	done
done
exit $failed
