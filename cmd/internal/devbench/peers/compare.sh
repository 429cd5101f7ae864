#!/bin/sh
# Runs the frozen task set with one agent, in a network namespace that contains only
# loopback and a dedicated server. Linux only. Run it again to resume.
#
#   PEERS=DIRECTORY compare.sh git-mc|aider|pi|opencode MODEL RESULTS [FLAG...]
#
# MODEL is a name for Ollama, or a .gguf file for llama-server, which takes further
# settings from LLAMA_ARG_* variables. The server and git-mc come from PATH.
# The flags are passed to "git mc bench".
set -eu
agent=${1:?usage: PEERS=DIRECTORY compare.sh AGENT MODEL RESULTS [FLAG...]} model=$2 results=$(realpath -m "$3")
script_directory=$(dirname "$(realpath "$0")")
if [ -z "${ISOLATED:-}" ]; then
	[ "$(id -u)" = 0 ] || as_root=--map-root-user
	ISOLATED=1 exec unshare --net --mount ${as_root:+"$as_root"} "$0" "$@"
fi
shift 3
ip link set lo up

context_size=8192
GOCACHE=$(go env GOCACHE)
export GOCACHE OLLAMA_MODELS="${OLLAMA_MODELS:-$HOME/.ollama/models}"
export HOME="$results/$agent-home" MC_ENDPOINT=http://127.0.0.1:11434 MC_MODEL="$model"
case $model in *.gguf) MC_MODEL=$(basename "$model") ;; esac
unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME

# Peers run the model's commands without a sandbox, so file systems are remounted read-only except for these directories.
disks=$(findmnt --raw --noheadings --output TARGET --types ext4,xfs,btrfs,zfs,overlay)
for directory in "$results" "$GOCACHE" "${TMPDIR:-/tmp}"; do
	mkdir -p "$directory"
	mount --bind "$directory" "$directory"
done
for disk in $disks; do
	[ "$disk" = "${TMPDIR:-/tmp}" ] || mount -o remount,bind,ro "$disk"
done

"$script_directory/configure.sh" "$HOME" "$MC_ENDPOINT" "$MC_MODEL" "$context_size"

export OLLAMA_HOST=$MC_ENDPOINT OLLAMA_CONTEXT_LENGTH=$context_size OLLAMA_KEEP_ALIVE=-1 OLLAMA_NO_CLOUD=1 OLLAMA_NOPRUNE=1
case $model in
*.gguf) exec llama-server --model "$model" --alias "$MC_MODEL" --port 11434 --ctx-size $context_size --parallel 1 ;;
*) exec ollama serve ;;
esac >>"$results/$agent-server.log" 2>&1 &
server_pid=$!
trap 'kill $server_pid' EXIT
trap 'exit 130' INT TERM
until curl --silent --fail --output /dev/null "$MC_ENDPOINT/v1/models"; do
	kill -0 $server_pid
	sleep 1
done

# Otherwise Aider sends a request for each commit message, which evicts its prompt cache.
export AIDER_AUTO_COMMITS=false
set -- --half frozen --time-limit 180s --out "$results/$agent" "$@"
case $agent in
git-mc) set -- "$@" --set mc.contextSize=$context_size ;;
*) set -- "$@" -- "$script_directory/launch.sh" "$agent" '{prompt}' ;;
esac

git-mc bench --warm-up 40m "$@"
