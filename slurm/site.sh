#!/usr/bin/env bash
# Your cluster's settings, for all the scripts here. Edit them, or set REELMARK_SITE to a file that overrides some.
# shellcheck disable=SC2034

sbatch_options=(--nodes=1 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8 --time=2:00:00)
warning_seconds=300        # Before the time limit. It must cover one training step and a save.
launcher=(srun --mpi=pmix --kill-on-bad-exit) # Or (mpirun --bind-to none).
most_crashes=3             # A job whose ranks die or get stuck, or whose GPU fails, is requeued so often.
gate=(--base-model best --new-model latest --min-drop 0.5%)
keep_features=7d           # How long nightly.sbatch keeps the features of checkpoints that are gone from its glob. Empty for ever.
# For served.sbatch, which adds the model, --host and --port. For llama.cpp: (llama-server -hf).
server=(vllm serve --tensor-parallel-size 4 --limit-mm-per-prompt '{"image": 512}')
server_seconds=1800        # The longest that the server may take to load its model.
# server_host=$(hostname)-ib # Where it listens. By default loopback, or the first node's address if the job has several.

# The program. By default that of this checkout or installation.
# reelmark=/opt/reelmark/bin/reelmark
# export REELMARK_CACHE=/scratch/$USER/reelmark-cache
# For compute nodes without a network, once `reelmark check` has fetched the weights on a login node:
# export HF_HUB_OFFLINE=1
