package acp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/cmd/internal/app"
)

// A slashCommand with a nil run is the git mc subcommand of the same name, except for /plan.
type slashCommand struct {
	name, description, argumentHint string
	run                             func(ctx context.Context, argument string) error
}

func (s *clientSession) listSlashCommands() []slashCommand {
	return []slashCommand{
		{"undo", "Undo the last step", "N, --turn, --all or --revert", nil},
		{"redo", "Reapply the last undone step", "N", nil},
		{"status", "Show the session and its steps", "", nil},
		{"diff", "Show the agent's changes", "--turn", nil},
		{"land", "Put the work on your branch, as one commit", `-m "message"`, nil},
		{"why", "Show the prompt behind a line", "PATH[:LINE]", nil},
		{"review", "Review changes for bugs", "", nil},
		{"audit", "Describe the repository and its risks", "", nil},
		{"doctor", "Check the server, the model and the sandbox", "", nil},
		{"mode", "Switch to another mode", "auto, explain, guided or review", s.switchMode},
		{"model", "Switch to another model", "NAME", s.switchModel},
		{"plan", "Plan a task with the read-only tools", "TASK", nil},
		{"retry", "Undo the last turn and send its prompt again", "", s.retryTurn},
		{"init", "Write a first MINICLAUDE.md", "", s.createMemoryFile},
		{"resolve", "Resolve the conflicts of a merge or rebase", "PATH, or --yes to run the check", nil},
		{"compact", "Summarise the conversation to free the context", "", s.compactHistory},
	}
}

func (s *clientSession) announceCommands() {
	update := &sdk.SessionAvailableCommandsUpdate{SessionUpdate: "available_commands_update"}
	for _, command := range s.listSlashCommands() {
		available := sdk.AvailableCommand{Name: command.name, Description: command.description}
		if command.argumentHint != "" {
			available.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: command.argumentHint}}
		}
		update.AvailableCommands = append(update.AvailableCommands, available)
	}
	for _, command := range guidedCommands {
		update.AvailableCommands = append(update.AvailableCommands, sdk.AvailableCommand{Name: command.name, Description: command.description})
	}
	s.frontend.sendUpdate(sdk.SessionUpdate{AvailableCommandsUpdate: update})
}

// guidedCommands are input for the tutor.
var guidedCommands = []slashCommand{
	{name: "hint", description: "Get a hint, in guided mode"},
	{name: "next", description: "Move to the next suspect function, in guided mode"},
	{name: "check", description: "Run the check command"},
	{name: "recap", description: "Finish the lesson with a recap, in guided mode"},
}

// runSlashCommand runs the prompt if it is a slash command, and reports whether it was. A prompt can also start with a path.
func (s *clientSession) runSlashCommand(ctx context.Context, parts []promptPart) bool {
	textIndex := slices.IndexFunc(parts, func(part promptPart) bool { return strings.TrimSpace(part.text) != "" })
	if textIndex < 0 {
		return false
	}
	line, hasSlash := strings.CutPrefix(strings.TrimSpace(parts[textIndex].text), "/")
	if !hasSlash || line == "" || unicode.IsSpace([]rune(line)[0]) {
		return false
	}
	name := strings.Fields(line)[0]
	hasName := func(command slashCommand) bool { return command.name == name }
	isForTutor := slices.ContainsFunc(guidedCommands, hasName)
	if strings.ContainsAny(name, "/.*") || isForTutor && s.thread.GetModeName() == "guided" {
		return false
	}
	var err error
	commands := s.listSlashCommands()
	switch index := slices.IndexFunc(commands, hasName); {
	case name == "check":
		err = s.runCheck(ctx)
	case name == "plan": // unlike other commands, it takes the attachments
		err = s.planTask(ctx, slices.Concat([]promptPart{{text: strings.TrimSpace(line[len(name):])}}, parts[textIndex+1:], parts[:textIndex]))
	case isForTutor:
		err = errors.New("/" + name + " needs guided mode; switch with /mode guided")
	case index < 0:
		err = errors.New("there is no /" + name + "; type / to list the commands")
	case commands[index].run != nil:
		err = commands[index].run(ctx, strings.TrimSpace(line[len(name):]))
	default:
		var output strings.Builder
		err = s.options.RunCommand(ctx, s.thread.Clone(), line, &output)
		s.frontend.showCommandOutput(name, output.String())
	}
	if incomplete := app.AsIncompleteTurn(err); incomplete != nil && incomplete.HasReachedRequestLimit {
		err = errors.New(requestLimitWarning)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, app.ErrCancelled) {
		s.frontend.ShowWarning(err.Error())
	}
	return true
}

func (s *clientSession) planTask(ctx context.Context, parts []promptPart) error {
	if !slices.ContainsFunc(parts, func(part promptPart) bool { return strings.TrimSpace(part.text) != "" }) {
		return errors.New("/plan needs a task, as in: /plan split the parser into two files")
	}
	if err := s.prepareTurn(ctx); err != nil {
		return err
	}
	return s.thread.RunPlanTurn(ctx, formatPrompt(s.thread.Session, parts))
}

func (s *clientSession) retryTurn(ctx context.Context, _ string) error {
	if err := s.prepareTurn(ctx); err != nil {
		return err
	}
	return s.thread.RetryTurn(ctx)
}

func (s *clientSession) createMemoryFile(ctx context.Context, _ string) error {
	if err := s.thread.PrepareTurn(); err != nil {
		return err
	}
	return s.thread.CreateMemoryFile(ctx)
}

// runCheck runs the check command, whose output the model gets with the next prompt.
func (s *clientSession) runCheck(ctx context.Context) error {
	checkEvent, err := s.thread.RunCheck(ctx)
	if err == nil {
		s.thread.QueueCheckOutput(checkEvent)
	}
	return err
}

func (s *clientSession) switchMode(ctx context.Context, name string) (err error) {
	if name == "" {
		if name, err = s.thread.PromptForMode(ctx); err != nil {
			return err
		}
	}
	if err := s.thread.SwitchMode(name); err != nil {
		return err
	}
	s.frontend.sendUpdate(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{SessionUpdate: "current_mode_update", CurrentModeId: sdk.SessionModeId(name)}})
	return nil
}

func (s *clientSession) switchModel(ctx context.Context, name string) error {
	if name == "" {
		server, err := s.thread.ConnectServer(ctx)
		if err != nil {
			return err
		}
		names, _, err := app.ListLocalModels(ctx, server)
		if err != nil {
			return err
		}
		index, err := s.frontend.SelectOption(ctx, "Which model?", names)
		if err != nil {
			return err
		}
		name = names[index]
	}
	if err := s.thread.SwitchModel(ctx, name); err != nil {
		return err
	}
	s.shownWarnings = nil
	s.showNewWarnings()
	return nil
}

func (s *clientSession) compactHistory(ctx context.Context, _ string) error {
	if events, err := s.thread.ReadEvents(); err != nil || len(events) == 0 {
		return errors.Join(err, errors.New("there is nothing to summarise yet"))
	}
	if err := s.thread.PrepareTurn(); err != nil {
		return err
	}
	return s.thread.CompactHistory(ctx)
}
