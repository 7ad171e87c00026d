#!/usr/bin/env bash
# Sourced by the other scripts, with their arguments. Reads the site's settings, and sets `out`.
set -euo pipefail

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
reelmark=$scripts/../build/reelmark
[ -x "$reelmark" ] || reelmark=$scripts/../../../bin/reelmark
# shellcheck source=slurm/site.sh
. "$scripts/site.sh"
# shellcheck source=/dev/null
[ -z "${REELMARK_SITE:-}" ] || . "$REELMARK_SITE"
# A package brings the mpirun that fits its program, and the cluster's own may come first on the PATH.
if [[ ${launcher[0]:-} == mpirun && -x ${reelmark%/*}/mpirun ]]; then launcher[0]=${reelmark%/*}/mpirun; fi
[ -z "${SLURM_CPUS_PER_TASK:-}" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

# `arguments` are those of `reelmark run`, less --out.
arguments=()
out=
job=
cache=${REELMARK_CACHE:-.reelmark-cache}
while [ $# -gt 0 ]; do
  case $1 in
    --out) out=${2:?--out needs a folder} && shift ;;
    --out=*) out=${1#--out=} ;;
    --cache) cache=${2:?--cache needs a folder} && arguments+=("$1" "$2") && shift ;;
    --cache=*) cache=${1#--cache=} && arguments+=("$1") ;;
    --quiet | --verbose | --*=*) arguments+=("$1") ;;
    --*) arguments+=("$1" "${2:?$1 needs a value}") && shift ;;
    *) arguments+=("$1") && job=$(basename "$1") ;;
  esac
  shift
done
out=${out:-runs/${job%.*}}

# Usage: evaluate OUT [ARGUMENT...]. Returns the program's exit code, or requeues the job and exits.
evaluate() {
  local folder=$1 code=0 warned='' ranks='' crashes progress
  shift
  # Slurm warns only this shell. SIGTERM would make mpirun kill the ranks before they have saved.
  trap 'warned=time_limit; kill -USR1 "$ranks" 2>/dev/null || true' USR1
  trap 'warned=${warned:-preemption}; kill -USR1 "$ranks" 2>/dev/null || true' TERM
  "${launcher[@]}" "$reelmark" run "${arguments[@]}" --out "$folder" "$@" &
  ranks=$!
  while kill -0 "$ranks" 2>/dev/null; do wait "$ranks" || true; done # A signal ends a wait early.
  wait "$ranks" || code=$?
  trap - USR1 TERM

  crashes=$folder/.crashes-$SLURM_JOB_ID
  progress=$folder/.progress-$SLURM_JOB_ID
  if [ "$code" != 0 ] && [ "$warned" = time_limit ] && ! has_progressed "$progress"; then
    echo "Job $SLURM_JOB_ID has saved nothing since it last reached its time limit, so it ends; give it more --time" >&2
    code=1
  elif [ "$code" = 75 ] || { [ "$code" != 0 ] && [ -n "$warned" ]; }; then
    requeue
  elif [ "$code" != 0 ] && [ "$code" != 2 ] && grep -Eqs '"state": "(running|gpu_fault)"' "$folder/status.json"; then
    # A GPU fault counts as a crash, so that a job that always meets one comes to an end.
    echo >>"$crashes"
    [ "$(wc -l <"$crashes")" -gt "$most_crashes" ] || requeue
  fi
  rm -f "$crashes" "$progress"
  return "$code"
}

# Usage: has_progressed FILE. Whether the cache has changed since the last call, which FILE remembers.
has_progressed() {
  local now before
  # Saved work is a new file, except for a training's state. That is rewritten, and its header has the step.
  now=$({
    find -H "$cache" -type f ! -name '.*' ! -path '*/running/*' || true
    find -H "$cache/trained" -name state.safetensors -exec head -qc 1M {} + | cksum || true
  } 2>/dev/null | sort | cksum)
  before=$(cat "$1" 2>/dev/null || true)
  mkdir -p "$(dirname "$1")"
  echo "$now" >"$1"
  [ "$now" != "$before" ]
}

requeue() {
  # One that is no longer running has been cancelled, or Slurm is requeueing it already.
  if [ "$(squeue --noheader --jobs="$SLURM_JOB_ID" --format='%A %T' | grep -c "^$SLURM_JOB_ID RUNNING")" = 1 ]; then
    echo "requeueing job $SLURM_JOB_ID" >&2
    scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
  fi
  exit 75
}
