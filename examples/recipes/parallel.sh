#!/bin/sh
# Checks a folder in shards with GNU parallel: sh parallel.sh FOLDER SHARDS
set -eu
parts=$(mktemp -d)
trap 'rm -r "$parts"' EXIT
export folder="$1" parts

# A shard with a failed property exits with 1. The verdict on all of them is merge's.
seq "$2" | parallel "csmv check \"\$folder\" --shard {}/$2 --threads 1 --format json" '> "$parts"/{}.json' || true
csmv merge "$parts"/*.json
