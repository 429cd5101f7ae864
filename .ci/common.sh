# shellcheck shell=bash
# Helpers for the checks that run an installed git-mc.

exit_with_error() {
	echo "FAIL: $*" >&2
	exit 1
}

# expect_output PATTERN COMMAND... fails unless COMMAND succeeds and its output matches PATTERN.
expect_output() {
	local output
	output=$("${@:2}" 2>&1) || exit_with_error "${*:2}: $output"
	grep -Eq -- "$1" <<<"$output" || exit_with_error "${*:2} did not print $1: $output"
}

# create_project changes to a new repository with one commit and an untracked file.
create_project() {
	cd "$(mktemp -d)" || exit
	git init --quiet --initial-branch main
	git config user.name Test
	git config user.email test@example.com
	printf 'def add(a, b):\n    return a - b\n' >calc.py
	git add calc.py
	git commit --quiet --message 'Add calc.py'
	echo 'a note' >notes.txt
}

# print_repository_state prints everything that undo must restore.
print_repository_state() {
	git symbolic-ref HEAD
	git for-each-ref refs/heads
	git ls-files --stage
	find . -name .git -prune -o -type f -exec cksum {} + | sort
}
