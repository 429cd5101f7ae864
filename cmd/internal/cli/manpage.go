package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
)

const rootManPageFooter = `.SH EXIT STATUS
0 success; 1 failure (a loop, a limit, a failed check, a refused undo, findings);
2 usage error; 3 the server or the model failed; 130 interrupted.
.SH SEE ALSO
.BR git (1),
.BR git\-config (1)
`

// newManualCommands returns the hidden commands that installers and shells invoke.
func newManualCommands(e *env) []*cli.Command {
	return []*cli.Command{
		{Name: "__manual", Hidden: true, ArgsUsage: "DIR", Usage: "write the man pages and completions under a share directory", Action: writeManual},
		{Name: "__complete", Hidden: true, ArgsUsage: "WORD...", Usage: "list the completions of the last word", Action: e.printCompletions},
	}
}

func writeManual(c *cli.Context) error {
	if c.NArg() != 1 {
		return app.NewUsageError("specify one output directory, such as ~/.local/share")
	}
	files, root := getCompletionScripts(), newRootCommand(c.App)
	files["man/man1/git-mc.1"] = formatManPage(root, "git mc")
	for _, command := range listSubcommands(root) {
		files["man/man1/git-mc-"+command.Name+".1"] = formatManPage(command, "git mc "+command.Name)
	}
	for name, text := range files {
		path := filepath.Join(c.Args().First(), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// newRootCommand wraps cliApp in a Command, so that it can be processed like a subcommand.
func newRootCommand(cliApp *cli.App) *cli.Command {
	return &cli.Command{Usage: cliApp.Usage, UsageText: cliApp.UsageText, ArgsUsage: cliApp.ArgsUsage,
		Description: cliApp.Description, Flags: cliApp.Flags, Subcommands: cliApp.Commands}
}

// listSubcommands returns parent's subcommands, excluding hidden ones and the help command that urfave/cli adds.
func listSubcommands(parent *cli.Command) []*cli.Command {
	return slices.DeleteFunc(parent.VisibleCommands(), func(c *cli.Command) bool { return c.Name == "help" })
}

func formatManPage(command *cli.Command, invocation string) string {
	var page strings.Builder
	name := strings.ReplaceAll(invocation, " ", "-")
	fmt.Fprintf(&page, ".TH %s 1 \"\" Mini-claude \"Mini-claude Manual\"\n.nh\n.ad l\n", escapeRoff(strings.ToUpper(name)))
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n", escapeRoff(name), escapeRoff(command.Usage))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n.nf\n%s\n.fi\n", escapeRoff(formatSynopsis(command, invocation)))
	if command.Description != "" {
		page.WriteString(".SH DESCRIPTION\n" + formatManParagraphs(command.Description))
	}
	if options := formatManOptions(command); options != "" {
		page.WriteString(".SH OPTIONS\n" + options)
	}
	isRoot := command.Name == ""
	for i, sub := range listSubcommands(command) {
		if i == 0 {
			page.WriteString(".SH COMMANDS\n")
		}
		fmt.Fprintf(&page, ".TP\n\\fB%s\\fR %s\n%s\n", escapeRoff(sub.Name), escapeRoff(sub.ArgsUsage), escapeRoff(sub.Usage))
		if isRoot {
			fmt.Fprintf(&page, ".br\nSee \\fB%s\\fR(1).\n", escapeRoff(name+"-"+sub.Name))
		} else if details := formatManParagraphs(sub.Description) + formatManOptions(sub); details != "" {
			page.WriteString(".RS\n" + details + ".RE\n")
		}
	}
	if isRoot {
		return page.String() + rootManPageFooter
	}
	return page.String() + ".SH SEE ALSO\n.BR git\\-mc (1)\n"
}

func formatSynopsis(command *cli.Command, invocation string) string {
	if formatManOptions(command) != "" {
		invocation += " [options]"
	}
	if len(listSubcommands(command)) > 0 && command.ArgsUsage == "" {
		invocation += " COMMAND"
	}
	return cmp.Or(command.UsageText, strings.TrimSpace(invocation+" "+command.ArgsUsage))
}

// formatManParagraphs converts text to roff paragraphs, disabling fill mode for those with columns or indentation.
func formatManParagraphs(text string) (page string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if strings.Contains(paragraph, "  ") {
			page += ".PP\n.nf\n" + escapeRoff(paragraph) + "\n.fi\n"
		} else if paragraph != "" {
			page += ".PP\n" + escapeRoff(paragraph) + "\n"
		}
	}
	return page
}

func formatManOptions(command *cli.Command) (page string) {
	for _, flag := range command.VisibleFlags() {
		// This is the flag's line in the help text.
		if names, usage, _ := strings.Cut(flag.String(), "\t"); flag.Names()[0] != "help" {
			page += fmt.Sprintf(".TP\n\\fB%s\\fR\n%s\n", escapeRoff(names), escapeRoff(usage))
		}
	}
	return page
}

// escapeRoff escapes text so that no line is parsed as a roff request and dashes and quotes render as ASCII.
func escapeRoff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(text)
	return strings.ReplaceAll("\n"+text, "\n.", "\n\\&.")[1:]
}
