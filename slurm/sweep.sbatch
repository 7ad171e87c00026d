#!/usr/bin/env bash
# A job array, whose tasks share out a glob's checkpoints.
#   slurm/submit --array=1-8 sweep job.toml --model 'moco=run7/epoch_*.pth'
#SBATCH --job-name=reelmark-sweep
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300

# Slurm runs a copy of this script, so the others are not beside it.
: "${REELMARK_SLURM:=$(dirname "$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\([^ ]*\).*/\1/p' | head -n 1)")}"
# shellcheck source=slurm/common.sh
. "$REELMARK_SLURM/common.sh"

parts=${SLURM_ARRAY_TASK_COUNT:?this script is for a job array}
span=$((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN))
step=$((parts > 1 ? span / (parts - 1) : 1))
offset=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))
# Slurm does not tell a task the other indices, so only even steps show which part is its own.
if ((step * (parts - 1) != span || offset % step != 0)); then
  echo "The array's indices are not evenly spaced; use --array=1-$parts" >&2
  exit 2
fi
part=$((offset / step + 1))
evaluate "$out/parts/$part" --part "$part/$parts"
