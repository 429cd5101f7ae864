#!/bin/sh
# Creates git-mc-undo, git-mc-review and git-mc-audit next to the git-mc binary, replacing
# existing files. They are symbolic links, or copies of git-mc.exe, because creating a
# symbolic link on Windows requires a privilege.
set -eu

if [ $# != 1 ] || [ ! -f "$1" ]; then
	echo 'usage: cmd/link-commands.sh PATH_TO_GIT_MC' >&2
	exit 2
fi
directory=$(dirname -- "$1") binary=$(basename -- "$1")
for subcommand in undo review audit; do
	case $binary in
	*.exe) cp -- "$1" "$directory/git-mc-$subcommand.exe" ;;
	*) ln -sf -- "$binary" "$directory/git-mc-$subcommand" ;;
	esac
done
