#!/bin/sh
# Installs the peers from their official packages. Requires Python 3.10 to 3.12 and Node 22 or later.
# opencode also requires ripgrep on PATH, since it cannot download it without a network.
set -eu
peers=${1:?usage: install.sh DIRECTORY}

python3 -m venv "$peers/aider"
"$peers/aider/bin/pip" install --quiet aider-chat==0.86.2
npm install --no-audit --no-fund --prefix "$peers/npm" \
	@earendil-works/pi-coding-agent@1.12.0 opencode-ai@1.19.5 @openai/codex@0.177.4
