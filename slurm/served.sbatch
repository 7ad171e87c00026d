#!/usr/bin/env bash
# Starts the server of slurm/site.sh on the first node, and runs a job with it as the model `served`:
#   SERVED_MODEL=org/name slurm/submit served jobs/benchcheck.toml
#SBATCH --job-name=reelmark
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300

: "${REELMARK_SLURM:=$(dirname "$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\([^ ]*\).*/\1/p' | head -n 1)")}"
# shellcheck source=slurm/common.sh
. "$REELMARK_SLURM/common.sh"
: "${SERVED_MODEL:?name the model that the server is to load}"

# Other users can reach the port, so it takes a key. vLLM and llama.cpp read it from these.
VLLM_API_KEY=$(head -c 24 /dev/urandom | base64)
export VLLM_API_KEY LLAMA_API_KEY=$VLLM_API_KEY
export no_proxy=${server_host:=$(hostname)}${no_proxy:+,$no_proxy}
address=http://$server_host:${server_port:=$((20000 + SLURM_JOB_ID % 10000))}
mkdir -p "$out"
"${server[@]}" "$SERVED_MODEL" --port "$server_port" >>"$out/server.log" 2>&1 &
serving=$!
trap 'kill "$serving" 2>/dev/null' EXIT
until curl --silent --fail --output /dev/null "$address/health"; do
  kill -0 "$serving" 2>/dev/null || { echo "The server has ended; see $out/server.log" >&2 && exit 1; }
  sleep 2
done

evaluate "$out" --model "served=$address/v1#$SERVED_MODEL" --set models.served.api_key_env=VLLM_API_KEY --device cpu
