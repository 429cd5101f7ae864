#!/usr/bin/env bash
# Runs the quickstart on a separate Ollama instance with the smallest real model, then
# checks the invariants that do not depend on the quality of its responses:
# .ci/real-server.sh PREFIX
set -euo pipefail
# shellcheck source=.ci/common.sh
. "$(dirname "$0")/common.sh"
prefix=$1
source_directory=$(cd "$(dirname "$0")/.." && pwd)
quickstart=$source_directory/cmd/quickstart.sh

# Go and micromamba keep their caches; everything else uses an empty HOME.
GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE) GOENV=$(go env GOENV)
export GOCACHE GOMODCACHE GOENV MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$HOME/.local/share/mamba}
unset MC_ENDPOINT MC_MODEL OLLAMA_MODELS XDG_DATA_HOME XDG_CACHE_HOME XDG_CONFIG_HOME
HOME=$(mktemp -d)
export OLLAMA_HOST=127.0.0.1:${OLLAMA_TEST_PORT:-21434}
if (: <>"/dev/tcp/${OLLAMA_HOST/://}") 2>/dev/null; then exit_with_error "$OLLAMA_HOST is in use; set OLLAMA_TEST_PORT"; fi
pid_file=$HOME/.local/share/miniclaude/ollama.pid
trap 'if [ -s "$pid_file" ]; then kill "$(cat "$pid_file")"; fi' EXIT

# allow_incomplete_turn accepts exit codes 0 and 1 (the model did not finish); any other code fails.
allow_incomplete_turn() { "$@" || [ $? = 1 ] || exit_with_error "$*"; }

allow_incomplete_turn "$quickstart" --yes --prefix "$prefix" HuggingFaceTB/SmolLM2-135M-Instruct
PATH=$prefix/bin:$PATH
export MC_ENDPOINT=$OLLAMA_HOST

create_project
expect_output smollm2-135m-instruct git mc models
before=$(print_repository_state)
allow_incomplete_turn git mc --json --max-steps 3 'create hello.txt that says hello' >"$HOME/events"
expect_output '"kind":"reply"' cat "$HOME/events"
if [ "$(git branch --show-current)" != main ]; then git mc undo --all; fi
[ "$(print_repository_state)" = "$before" ] || exit_with_error 'undo did not restore the repository'
go -C "$source_directory" test ./agent/llm -count 1 -run TestOllamaTemplate -ollama "$OLLAMA_HOST" -ollama-model smollm2-135m-instruct
echo 'ok: a real server'
