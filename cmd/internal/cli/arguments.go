package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/repl"
)

// reorderArguments orders args as urfave/cli requires: subcommands, flags, "--",
// positional arguments. Otherwise the library parses a flag after the task as
// part of the task, and the first word of a task as a subcommand.
func reorderArguments(cliApp *cli.App, args []string) ([]string, error) {
	var path, flags, words []string
	commands, knownFlags, shouldKeepDashes := cliApp.Commands, cliApp.Flags, false
	isTask, isAfterDashes := false, false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		commandIndex := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) })
		switch {
		case isAfterDashes:
			words = append(words, arg)
		case arg == "--":
			if isAfterDashes, isTask = true, isTask || words == nil; shouldKeepDashes {
				words = append(words, arg)
			}
		case isFlag(arg):
			flags = append(flags, arg)
			if isValueFlag(knownFlags, arg) {
				if i++; i == len(args) {
					return nil, app.NewUsageError("%s needs a value; see %s -h", arg, strings.Join(append([]string{"git mc"}, path...), " "))
				}
				flags = append(flags, args[i])
			}
			// After these flags, a positional argument is a prompt even if it matches a subcommand.
			isTask = isTask || path == nil && slices.Contains([]string{"continue", "new"}, strings.TrimLeft(arg, "-"))
		case commandIndex >= 0 && words == nil && !isTask:
			path = append(path, arg)
			commands, knownFlags, shouldKeepDashes = commands[commandIndex].Subcommands, commands[commandIndex].Flags, strings.Contains(commands[commandIndex].ArgsUsage, "--")
		default:
			words = append(words, arg)
		}
	}
	if path == nil && !isTask && len(words) > 0 && len(words) <= 2 {
		if words[0] == "help" && (len(words) == 1 || cliApp.Command(words[1]) != nil) {
			return append(words[1:], "-h"), nil
		}
		if suggestion := suggestSubcommand(cliApp, words[0]); suggestion != "" {
			return nil, app.NewUsageError("there is no command %q; did you mean git mc %s? To send it to the model, run git mc -- %s", words[0], suggestion, words[0])
		}
	}
	if path == nil && words != nil {
		words = append([]string{taskSentinel}, words...)
	}
	return slices.Concat(path, flags, []string{"--"}, words), nil
}

// taskSentinel precedes the words of a task, so that urfave/cli does not parse them as a subcommand.
const taskSentinel = "\x00"

// isFlag reports whether arg is a flag, as opposed to a sentence that begins with a dash.
func isFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return len(name) > 1 && name[0] == '-' && !strings.ContainsAny(name, " \n")
}

func isValueFlag(knownFlags []cli.Flag, arg string) bool {
	return slices.ContainsFunc(knownFlags, func(flag cli.Flag) bool {
		documented, ok := flag.(cli.DocGenerationFlag)
		return ok && documented.TakesValue() && slices.Contains(flag.Names(), strings.TrimLeft(arg, "-"))
	})
}

// suggestSubcommand returns the subcommand of which word is a likely misspelling, or "".
func suggestSubcommand(cliApp *cli.App, word string) string {
	var names []string
	for _, command := range cliApp.VisibleCommands() {
		names = append(names, command.Name)
	}
	return repl.SuggestCommand(word, names)
}
