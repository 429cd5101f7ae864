#!/bin/sh
# Writes each peer's settings for a local server into a dedicated home directory.
# A model whose name ends in .gguf is served by llama-server, any other by Ollama.
set -eu
home=${1:?usage: configure.sh HOME ENDPOINT MODEL CONTEXT_SIZE} endpoint=$2 model=$3 context_size=$4
mkdir -p "$home/.pi/agent" "$home/.config/opencode" "$home/.codex"

case $model in
*.gguf) provider=openai variables="OPENAI_API_BASE=$endpoint/v1, OPENAI_API_KEY=none" ;;
*) provider=ollama_chat variables="OLLAMA_API_BASE=$endpoint" ;;
esac
cat >"$home/.aider.conf.yml" <<END
model: $provider/$model
set-env: [$variables]
analytics-disable: true
check-update: false
show-model-warnings: false
show-release-notes: false
pretty: false
gitignore: false
END
cat >"$home/.aider.model.settings.yml" <<END
- name: ollama_chat/$model
  extra_params: {num_ctx: $context_size}
END

# The servers default to temperature 0.8 or 1, which would put pi and opencode
# at a disadvantage: Aider requests 0 by default.
cat >"$home/.pi/agent/models.json" <<END
{"providers": {"ollama": {"baseUrl": "$endpoint/v1", "api": "openai-completions", "apiKey": "ollama",
  "models": [{"id": "$model", "contextWindow": $context_size, "maxTokens": 2048, "samplingParams": {"temperature": 0}}]}}}
END
cat >"$home/.pi/agent/settings.json" <<END
{"defaultProvider": "ollama", "defaultModel": "$model", "httpIdleTimeoutMs": 0,
 "compaction": {"reserveTokens": 2048, "keepRecentTokens": 2048}}
END

cat >"$home/.config/opencode/opencode.json" <<END
{"model": "ollama/$model", "autoupdate": false, "share": "disabled", "agent": {"build": {"temperature": 0}},
 "provider": {"ollama": {"npm": "@ai-sdk/openai-compatible",
  "options": {"baseURL": "$endpoint/v1", "timeout": false, "headerTimeout": false, "chunkTimeout": false},
  "models": {"$model": {"tool_call": true, "temperature": true}}}}}
END

cat >"$home/.codex/config.toml" <<END
model = "$model"
model_provider = "local"
check_for_update_on_startup = false

[model_providers.local]
name = "local"
base_url = "$endpoint/v1"
wire_api = "responses"
END
