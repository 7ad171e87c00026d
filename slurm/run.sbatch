#!/usr/bin/env bash
# One job on any number of nodes:
#   slurm/submit --nodes=2 run job.toml --model mine=model.safetensors
#SBATCH --job-name=reelmark
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300

# Slurm runs a copy of this script, so the others are not beside it.
: "${REELMARK_SLURM:=$(dirname "$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\([^ ]*\).*/\1/p' | head -n 1)")}"
# shellcheck source=slurm/common.sh
. "$REELMARK_SLURM/common.sh"

[ -n "${SLURM_JOB_GPUS:-}" ] || echo "This job has no GPUs. slurm/submit asks for those of slurm/site.sh; plain sbatch does not." >&2
evaluate "$out"
