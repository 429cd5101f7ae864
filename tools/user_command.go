package tools

import (
	"regexp"
	"strings"

	"miniclaude/gitops/secrets"
	"miniclaude/tools/shell"
)

// BuildUserCommandResult converts the raw terminal output of a command that the user ran in
// the working directory to the result that run_command would have returned for it.
func (w *Workspace) BuildUserCommandResult(command, rawOutput string) Result {
	// What an editor or a pager draws on the alternate screen is not output.
	alternateScreen := regexp.MustCompile(`(?s)\x1b\[\?(?:1049|1047|47)h.*?(?:\x1b\[\?(?:1049|1047|47)l|$)`)
	var writer terminalWriter
	_, _ = writer.Write([]byte(alternateScreen.ReplaceAllString(rawOutput, ""))) // never fails
	if w.repo.Prefix != "" {
		command = "cd './" + strings.ReplaceAll(w.repo.Prefix, "'", `'\''`) + "' && " + command
	}
	analysis := shell.Analyzer{Repo: w.repo, Resolver: w}.AnalyzeCommand(command)
	return Result{Text: secrets.MaskText(writer.finishOutput()), IsPrivate: analysis.MayPrintCredentials || w.hasPrivatePath(analysis.Files...)}
}
