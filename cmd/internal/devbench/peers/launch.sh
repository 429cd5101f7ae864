#!/bin/sh
# Runs one peer on one prompt, approving everything, with the settings that configure.sh put in $HOME.
# The peers contact external services: run this only in a network namespace with nothing but loopback.
set -eu
peer=${1:?usage: PEERS=DIRECTORY launch.sh PEER PROMPT} prompt=$2
bin=$PEERS/npm/node_modules/.bin

case $peer in
aider) LITELLM_LOCAL_MODEL_COST_MAP=True exec "$PEERS/aider/bin/aider" --yes-always --message "$prompt" ;;
pi) exec "$bin/pi" --offline --print -- "$prompt" ;;
codex) exec "$bin/codex" exec --dangerously-bypass-approvals-and-sandbox "$prompt" ;;
# --title prevents opencode's title request, which would evict the server's prompt cache.
opencode) OPENCODE_DISABLE_MODELS_FETCH=1 exec "$bin/opencode" run --auto --title task "$prompt" ;;
*) echo "unknown peer $peer: use aider, codex, opencode or pi" >&2 && exit 2 ;;
esac
