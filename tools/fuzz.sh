#!/bin/sh
# Usage: fuzz.sh TIME PACKAGES...
# Runs each fuzz target of the packages for TIME, since `go test -fuzz` takes only one at a time.
# A finding is saved under the package's testdata/fuzz, and the other targets still run.
set -eu
time=$1
shift
failed=
for package in $(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' "$@"); do
	folder=$(go list -f '{{.Dir}}' "$package")
	for target in $(sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p' "$folder"/*_test.go); do
		echo "== $package $target"
		go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "$time" -fuzzminimizetime 5s ||
			failed="$failed $package:$target"
	done
done
[ -z "$failed" ] || { echo "failed:$failed" >&2; exit 1; }
