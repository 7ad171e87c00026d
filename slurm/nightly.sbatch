#!/usr/bin/env bash
# Evaluates a glob's new checkpoints, updates the report, and exits with 3 on a regression. In scrontab or cron:
#   0 2 * * * cd /project && slurm/submit nightly job.toml --model 'moco=run7/epoch_*.pth'
#SBATCH --job-name=reelmark-nightly
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
#SBATCH --dependency=singleton

# Slurm runs a copy of this script, so the others are not beside it.
: "${REELMARK_SLURM:=$(dirname "$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\([^ ]*\).*/\1/p' | head -n 1)")}"
# shellcheck source=slurm/common.sh
. "$REELMARK_SLURM/common.sh"

mkdir -p "$out"
began=$out/.began
touch "$began"
code=0
evaluate "$out" || code=$?
# Rows that failed are reported, but a run that wrote no results leaves nothing new to judge.
[ "$out/results.json" -nt "$began" ] || exit "$((code > 0 ? code : 1))"

# Cancelled jobs leave their counters behind.
find "$out" -maxdepth 1 \( -name '.crashes-*' -o -name '.progress-*' \) -mtime +30 -delete || true
if [ -n "${keep_features:-}" ]; then
  "$reelmark" cache prune --cache "$cache" --dropped-from "$out" --older-than "$keep_features" ||
    echo "The cache was not pruned" >&2
fi

"$reelmark" report "$out" --out "$out"
"$reelmark" compare "$out" "${gate[@]}" --may-be-first --fail-on-regression | tee "$out/gate.txt"
exit "$code"
