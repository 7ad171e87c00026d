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

# The one address at which the ranks reach this node. Some systems give their own name a loopback address.
ranks_address() {
  [ "${SLURM_JOB_NUM_NODES:-1}" -gt 1 ] || { echo 127.0.0.1 && return; }
  { getent ahostsv4 "$(hostname)" || true; hostname -I | tr ' ' '\n'; } | awk '$1 ~ /^[0-9.]+$/ && $1 !~ /^127\./ && !found++ { print $1 }'
}

# The content of the model's folder, and of any file that the server is given.
hash_local_weights() {
  local each
  for each in "$SERVED_MODEL" "${server[@]:1}"; do
    if [ -f "$each" ]; then
      printf '%s\0' "$each"
    elif [ -d "$each" ]; then
      find -L "$each" -maxdepth 1 -type f -regextype egrep -regex '.*\.(safetensors|bin|gguf|pth?|json|jinja|model|py)' \
        ! -name 'optimizer*' ! -name 'rng_state*' ! -name 'trainer_state*' -print0
    fi
  done | xargs -0 -r -n 1 -P 8 sha256sum -- | sort
}

# The commit of the hub's model that the server has fetched.
hub_commit() {
  local hub=${HF_HUB_CACHE:-${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}/hub} name=${SERVED_MODEL%%:*} ref=main
  [[ " ${server[*]}" =~ \ --revision[\ =]([^ ]+) ]] && ref=${BASH_REMATCH[1]}
  if [[ $ref =~ ^[0-9a-f]{40}$ ]]; then echo "$ref"; else cat "$hub/models--${name//\//--}/refs/$ref" 2>/dev/null || true; fi
}

# Usage: await WHAT COMMAND... Repeats the command until it succeeds, while the server lives and there is time.
await() {
  local what=$1
  shift
  until [ -z "$stopped" ] && "$@"; do
    if [ "$stopped" = time_limit ] && ! has_progressed "$out/.progress-$SLURM_JOB_ID"; then
      echo "The time limit has come before $what, and the last run saved nothing; give the job more --time" >&2 && exit 1
    fi
    [ -z "$stopped" ] || requeue
    kill -0 "$serving" 2>/dev/null || { echo "The server has ended; see $out/server.log" >&2 && exit 1; }
    if ((SECONDS >= server_seconds)); then
      echo "server_seconds=$server_seconds have passed before $what; see $out/server.log" >&2 && exit 1
    fi
    sleep 0.5 || true
  done
}

is_healthy() { curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "$address/health"; }
has_ended() { ! kill -0 "$1" 2>/dev/null; }

stopped=
trap 'stopped=time_limit' USR1
trap 'stopped=${stopped:-preemption}' TERM
: "${server_host:=$(ranks_address)}" "${server_port:=$((20000 + SLURM_JOB_ID % 10000))}"
address=http://${server_host:?this node has no address for the others; set server_host}:$server_port
export no_proxy=$server_host,${no_proxy:-${NO_PROXY:-}}
# Other users can reach the port, so it takes a key. vLLM and llama.cpp read it from these.
VLLM_API_KEY=$(head -c 24 /dev/urandom | base64)
export VLLM_API_KEY LLAMA_API_KEY=$VLLM_API_KEY

mkdir -p "$out"
"${server[@]}" "$SERVED_MODEL" --host "$server_host" --port "$server_port" >>"$out/server.log" 2>&1 &
serving=$!
# While the server reads the same files.
hashes=$out/.weights-$SLURM_JOB_ID
{ [ -n "${SERVED_REVISION:-}" ] || hash_local_weights; } >"$hashes" &
hashing=$!
trap 'kill "$serving" "$hashing" 2>/dev/null || true; rm -f "$hashes"' EXIT
await "the server was ready" is_healthy
await "the weights were hashed" has_ended "$hashing"
wait "$hashing" || { echo "The weights of $SERVED_MODEL cannot be read" >&2 && exit 1; }

# The server's options count too, as they may quantise the weights or change the prompts.
commit=$([ -e "$SERVED_MODEL" ] || hub_commit)
if [ -z "${SERVED_REVISION:-}" ] && [[ -n $commit || (-e $SERVED_MODEL && -s $hashes) ]]; then
  SERVED_REVISION=weights-$(echo "$commit ${server[*]:1}" | cat - "$hashes" | sha256sum | head -c 16)
fi
# It comes first, so that a --set of the user's wins.
[ -z "${SERVED_REVISION:-}" ] || arguments=(--set "models.served.revision='$SERVED_REVISION'" "${arguments[@]}")
evaluate "$out" --model "served=$address/v1#$SERVED_MODEL" --set models.served.api_key_env=VLLM_API_KEY --device cpu
