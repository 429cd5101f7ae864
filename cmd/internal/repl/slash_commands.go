package repl

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"miniclaude/cmd/internal/app"
	"miniclaude/modes"
	"miniclaude/modes/guided"
)

// slashCommand is a REPL command. If run is nil, the git mc subcommand of the same name is run.
type slashCommand struct {
	name, description string
	run               func(ctx context.Context, argument string) error
}

func (r *repl) listSlashCommands() []slashCommand {
	return []slashCommand{
		{"mode", "switch between auto, explain, guided and review", r.switchMode},
		{"model", "switch to another model", r.switchModel},
		{"undo", "undo the last step, or --turn, --all, --pick", nil},
		{"redo", "reapply the last undone step", nil},
		{"diff", "show what the agent has changed", nil},
		{"status", "show the session and its steps", nil},
		{"land", "put the work on your branch, as one commit", nil},
		{"commit", "commit what is staged, with a drafted message", nil},
		{"resolve", "resolve the conflicts of a merge or rebase", nil},
		{"check", "run the check command; the model gets the result", r.runCheck},
		{"plan", "plan TASK with the read-only tools", r.planTask},
		{"retry", "undo the last turn and send its prompt again", r.retryTurn},
		{"copy", "copy the last answer to the clipboard", r.copyLastAnswer},
		{"think", "turn reasoning on or off", r.setReasoning},
		{"init", "write a first MINICLAUDE.md", r.createMemoryFile},
		{"review", "review changes for bugs", nil},
		{"audit", "describe the repository and its risks", nil},
		{"log", "show each request, call and result", nil},
		{"why", "show the prompt behind PATH[:LINE]", nil},
		{"doctor", "check the server, the model and the sandbox", nil},
		{"context", "show the tokens in use, by part", r.showContextUsage},
		{"compact", "summarise the conversation to free the context", r.compactHistory},
		{"new", "start a new conversation; the branch and undo history are kept", r.resetConversation},
		{"clear", "the same as /new", r.resetConversation},
		{"sessions", "list the stored sessions", nil},
		{"resume", "resume another session", r.resumeSession},
		{"help", "show this", r.showHelp},
		{"quit", "exit; the session is kept", func(context.Context, string) error { return errQuit }},
	}
}

// isCommand distinguishes commands from prompts, which may begin with a path such as /etc/hosts.
func (r *repl) isCommand(line string) bool {
	first := strings.Fields(line)[0]
	if guided.IsCommand(line) {
		return r.prompt.GetMode() != modes.Guided.Name
	}
	return first[0] == '!' || first[0] == '/' && !strings.ContainsAny(first[1:], "/.*")
}

func (r *repl) runSlashCommand(ctx context.Context, line string) error {
	args := SplitWords(line[1:])
	if len(args) == 0 {
		return r.showHelp(ctx, "")
	}
	if args[0] == "exit" {
		return errQuit
	}
	var names []string
	for _, command := range r.listSlashCommands() {
		if command.name == args[0] && command.run != nil {
			argument := strings.Join(args[1:], " ")
			switch command.name {
			case "plan": // a prompt keeps its quotes and newlines
				argument = strings.TrimSpace(strings.TrimPrefix(line, "/plan"))
			case "check", "retry", "copy", "init", "context":
				if argument != "" {
					return fmt.Errorf("/%s takes no argument", command.name)
				}
			}
			return command.run(ctx, argument)
		}
		names = append(names, command.name)
	}
	if !slices.Contains(names, args[0]) {
		if suggestion := SuggestCommand(args[0], names); suggestion != "" {
			return fmt.Errorf("there is no /%s; did you mean /%s?", args[0], suggestion)
		}
		return fmt.Errorf("there is no /%s here; /help lists the commands", args[0])
	}
	// The clone limits --model and --endpoint to this command.
	return r.runCommand(ctx, r.session.Clone(), args)
}

// SuggestCommand returns the first of names of which word is a likely misspelling, or "".
func SuggestCommand(word string, names []string) string {
	word = strings.ToLower(word)
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "" { // such as "why?"
		return ""
	}
	sortLetters := func(text string) string { return string(slices.Sorted(slices.Values([]byte(text)))) }
	for _, name := range names {
		if sortLetters(word) == sortLetters(name) || smetrics.WagnerFischer(word, name, 1, 1, 1) <= 1+len(name)/8 {
			return name
		}
	}
	return ""
}

// SplitWords splits at spaces outside quotes. Unlike a shell, it expands nothing.
func SplitWords(line string) []string {
	const quoted = `"([^"]*)"|'([^']*)'`
	words := regexp.MustCompile(`(?:`+quoted+`|\S)+`).FindAllString(line, -1)
	for i, word := range words {
		words[i] = regexp.MustCompile(quoted).ReplaceAllString(word, "$1$2")
	}
	return words
}

func (r *repl) switchMode(ctx context.Context, name string) (err error) {
	if name == "" {
		if name, err = r.session.PromptForMode(ctx); err != nil {
			return err
		}
	}
	if err := r.session.SwitchMode(name); err != nil {
		return err
	}
	r.showHeader()
	return nil
}

func (r *repl) switchModel(ctx context.Context, name string) error {
	if name == "" {
		server, err := r.session.ConnectServer(ctx)
		if err != nil {
			return err
		}
		names, _, err := app.ListLocalModels(ctx, server)
		if err != nil {
			return err
		}
		index, err := r.term.PromptSelect("Which model?", "", names)
		if err != nil {
			return err
		}
		name = names[index]
	}
	if err := r.session.SwitchModel(ctx, name); err != nil {
		return err
	}
	r.displayedHeader.Mode = "" // redisplay the header as confirmation, even if the model is unchanged
	r.showHeader()
	return nil
}

func (r *repl) compactHistory(ctx context.Context, _ string) error {
	err := r.session.CompactHistory(ctx)
	if err == nil {
		r.prompt.ClearUsage()
	}
	return err
}

func (r *repl) resetConversation(context.Context, string) error {
	r.session.ResetConversation()
	r.unsentTurn = nil
	r.prompt.ClearUsage()
	r.session.EmitNotice("the next prompt starts a new conversation; branch and undo history are kept")
	return nil
}

const keyBindingsHelp = `@path	attach a file; tab completes
!command	run a shell command; the model gets its output with your next prompt
!!command	run a shell command that the model does not see
alt+enter	new line; so do ctrl+j, and \ before enter
ctrl+g	write the prompt in your editor
↑ ↓	earlier prompts; ctrl+r searches them
esc	interrupt the turn; text submitted during a turn is sent to the model
ctrl+d	exit`

func (r *repl) showHelp(context.Context, string) error {
	var rows [][]string
	for _, command := range r.listSlashCommands() {
		rows = append(rows, []string{r.term.StyleAccent("/" + command.name), command.description})
	}
	rows = append(rows, nil)
	for line := range strings.SplitSeq(keyBindingsHelp, "\n") {
		key, description, _ := strings.Cut(line, "\t")
		rows = append(rows, []string{r.term.StyleAccent(key), description})
	}
	r.term.PrintResult(r.term.FormatTable(nil, rows))
	return nil
}
