#!/usr/bin/env bash
# One job on any number of nodes, with one rank for each GPU. From the checkout, on a login node:
#   REELMARK_ENV=cuda tools/build
#   sbatch --nodes 2 slurm/run.sbatch job.toml --model mine=model.safetensors
#SBATCH --job-name=reelmark
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=2:00:00
set -euo pipefail

exec srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit build/reelmark run "$@"
