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

first=${SLURM_ARRAY_TASK_MIN:?this script is for a job array}
part=$((SLURM_ARRAY_TASK_ID - first + 1))
evaluate "$out/parts/$part" --part "$part/$((SLURM_ARRAY_TASK_MAX - first + 1))"
