#!/usr/bin/env bash
# Drives git mc acp with the protocol's Python SDK: .ci/acp-client.sh BIN_DIRECTORY SERVE VIRTUAL_ENVIRONMENT
# SERVE is the binary built from serve.go. VIRTUAL_ENVIRONMENT is created if it does not exist.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=.ci/common.sh
. "$scripts/common.sh"
PATH=$1:$PATH serve=$2 environment=$3

[ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
"$environment/bin/pip" install --quiet --disable-pip-version-check agent-client-protocol==1.2.0

HOME=$(mktemp -d)
unset XDG_CONFIG_HOME
cat >"$HOME/replies" <<'END'
{"calls": [{"name": "edit_file", "arguments": {"path": "calc.py", "old_text": "a - b", "new_text": "a + b"}}]}
{"calls": [{"name": "run_command", "arguments": {"command": "touch made.txt"}}]}
{"content": "I fixed add."}
{"content": "This response never ends.\n", "hang": true}
{"content": "It adds.", "repeat": true}
END
create_project
git config mc.toolCalling native
git config mc.check off
before=$(print_repository_state)
"$serve" "$HOME/replies" "$environment/bin/python" "$scripts/acp_client.py"
[ "$(print_repository_state)" = "$before" ] || exit_with_error '/undo --all did not restore the repository'
echo 'ok: the Python client of the Agent Client Protocol'
