// Command git-mc is Mini-claude, a coding agent for models on the user's own machine.
//
// Invoked as git-mc-undo, git-mc-review or git-mc-audit, through a link or a copy,
// it runs that subcommand.
package main

import (
	"os"
	"path/filepath"
	"strings"

	"miniclaude/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(getImpliedSubcommand(os.Args[0]))) }

// getImpliedSubcommand returns the subcommand that the base name of programPath
// selects, or "" for any other name. It ignores case, as Windows and macOS do.
func getImpliedSubcommand(programPath string) string {
	switch name := strings.TrimSuffix(strings.ToLower(filepath.Base(programPath)), ".exe"); name {
	case "git-mc-undo", "git-mc-review", "git-mc-audit":
		return strings.TrimPrefix(name, "git-mc-")
	}
	return ""
}
