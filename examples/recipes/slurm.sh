#!/bin/sh
# Checks a folder as a Slurm job array: sh slurm.sh FOLDER SHARDS
# Run it in a folder that all nodes share.
set -eu
parts=$(mktemp -d csmv-shards.XXXXXX)
export folder="$1" parts

# A shard with a failed property exits with 1. The verdict on all of them is merge's.
sbatch --quiet --wait --array="1-$2" --output="$parts/%a.log" --wrap='
  csmv check "$folder" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --format json > "$parts/$SLURM_ARRAY_TASK_ID.json"
' || true
csmv merge "$parts"/*.json --report report.html
