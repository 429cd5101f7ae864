#!/usr/bin/env bash
# Checks an installation: .ci/installed.sh BIN_DIRECTORY SERVE COMMIT
# SERVE is the binary built from serve.go. COMMIT is the hash that --version must print.
set -euo pipefail
# shellcheck source=.ci/common.sh
. "$(dirname "$0")/common.sh"
PATH=$1:$PATH serve=$2 commit=$3
HOME=$(mktemp -d)
export MC_ENDPOINT=http://127.0.0.1:1 # a closed port
cat >"$HOME/replies" <<'END'
{"calls": [{"name": "write_file", "arguments": {"path": "mul.py", "content": "def mul(a, b):\n    return a * b\n"}}]}
{"content": "I added mul.py."}
END
echo '{"content": "It adds, in calc.py."}' >"$HOME/synthesis"

for subcommand in undo review audit; do
	[ "$(readlink "$1/git-mc-$subcommand")" = git-mc ] || exit_with_error "$1/git-mc-$subcommand is not a symbolic link to git-mc"
done

create_project
git config mc.toolCalling native
expect_output "$commit" git mc --version
expect_output 'GIT-MC\(1\)' git mc --help
expect_output 'GIT-MC-UNDO\(1\)' git mc-undo --help

before=$(print_repository_state)
expect_output mul.py "$serve" "$HOME/replies" git mc 'add a function that multiplies'
expect_output 'miniclaude: write_file mul.py' git log -1
git mc-undo
[ "$(print_repository_state)" = "$before" ] || exit_with_error 'undo did not restore the repository'

expect_output 'It adds, in calc.py' "$serve" "$HOME/synthesis" git mc-audit

echo '<<<<<<< ours' >>calc.py
expect_output 'calc.py:3' git mc-review --no-model
git mc hook install
if git commit --quiet --all --message 'Leave a marker'; then exit_with_error 'the hook accepted a conflict marker'; fi
echo 'x = 1' >calc.py
git commit --quiet --all --message 'Set x'
git mc hook uninstall
echo "ok: installed in $1"
