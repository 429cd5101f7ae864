package app

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/modes/guided"
)

// canPromptLearner reports whether the tutor can wait for an answer within this turn.
func (s *Session) canPromptLearner() bool {
	return s.frontend.CanPrompt() && !s.options.DisableTutorMenu
}

// runLesson runs tutor exchanges until the learner exits. If the learner cannot
// be prompted, it returns after the first.
func (s *Session) runLesson(ctx context.Context, input string) error {
	for {
		state, err := s.runTutorExchange(ctx, input)
		switch {
		case errors.Is(err, verify.ErrDeclined) && s.canPromptLearner() && ctx.Err() == nil:
		case err != nil || input == guided.RecapCommand:
			return err
		case !s.canPromptLearner() && s.options.Interactive:
			s.EmitNotice("answer in your next prompt, or send /hint, /next, /check or /recap")
			return nil
		case !s.canPromptLearner():
			s.EmitNotice(`answer with git mc --continue "your answer", or "/hint", "/next", "/check" or "/recap"`)
			return nil
		}
		input, err = s.promptLearner(ctx, state)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errSwitchMode):
			return s.exitLesson(ctx, state)
		case err != nil && !s.options.Interactive:
			s.EmitNotice(`the question stays open; continue with git mc --continue "your answer"`)
			return nil
		case err != nil:
			return nil
		}
	}
}

var errSwitchMode = errors.New("mode switch requested")

// menuItem is an action in the lesson menu. If getInput returns "", the menu is displayed again.
type menuItem struct {
	label    string
	getInput func() (string, error)
}

// promptLearner displays the pending question and returns the input for the tutor.
func (s *Session) promptLearner(ctx context.Context, state guided.LessonState) (string, error) {
	if queued := s.frontend.DrainQueuedInput(); len(queued) > 0 {
		s.frontend.ShowNotice(state.OpenQuestion)
		return strings.Join(queued, "\n"), nil
	}
	newFixedItem := func(label, input string) menuItem {
		return menuItem{label, func() (string, error) { return input, nil }}
	}
	menu := state.GetMenuLabels()
	items := []menuItem{{menu.Answer, func() (string, error) { return s.readOptionalInput(ctx, "") }}}
	if state.Level < guided.MaxHints {
		items = append(items, newFixedItem(fmt.Sprintf(menu.Hint, state.Level+1, guided.MaxHints), guided.HintCommand))
	}
	if state.HasNext {
		items = append(items, newFixedItem(menu.Next, guided.NextCommand))
	}
	items = append(items, menuItem{menu.ShowFile, func() (string, error) { return s.promptForFile(ctx, menu.FilePrompt) }})
	if command := s.check.ResolveCommand(s.repo); command != "" {
		items = append(items, newFixedItem(fmt.Sprintf(menu.Check, command), guided.CheckCommand))
	}
	items = append(items, newFixedItem(menu.Recap, guided.RecapCommand), menuItem{menu.Leave, func() (string, error) { return "", errSwitchMode }})
	labels := make([]string, len(items))
	for i, item := range items {
		labels[i] = item.label
	}
	defer s.frontend.ReserveInput()()
	for {
		index, err := s.frontend.SelectOption(ctx, state.OpenQuestion, labels)
		if err != nil {
			return "", err
		}
		if input, err := items[index].getInput(); err != nil || input != "" {
			return input, err
		}
	}
}

// readOptionalInput is Frontend.ReadInput, except that cancellation returns "" and no error.
func (s *Session) readOptionalInput(ctx context.Context, title string) (string, error) {
	text, err := s.frontend.ReadInput(ctx, title)
	if errors.Is(err, ErrCancelled) {
		return "", nil
	}
	return text, err
}

func (s *Session) promptForFile(ctx context.Context, title string) (string, error) {
	file, err := s.readOptionalInput(ctx, title)
	if file = strings.Trim(file, `@"`); file == "" {
		return "", err
	}
	if _, _, err := repomap.NewReader(s.repo.Root).ReadPrefix(path.Join(s.repo.Prefix, file), 0); err != nil {
		s.frontend.ShowWarning(fmt.Sprintf("%s cannot be shown: %v", file, err))
		return "", nil
	}
	return FormatFileMention(file), nil
}

// FormatFileMention returns the @path syntax that attaches file to a prompt.
func FormatFileMention(file string) string {
	if strings.Contains(file, " ") {
		return `@"` + file + `"`
	}
	return "@" + file
}

// exitLesson requests a recap if the learner has answered a question, then switches to another mode.
func (s *Session) exitLesson(ctx context.Context, state guided.LessonState) error {
	mode, err := s.PromptForMode(ctx)
	if err != nil {
		return ctx.Err()
	}
	if state.AnswerCount > 0 {
		_, err = s.runTutorExchange(ctx, guided.RecapCommand)
	}
	if err = errors.Join(err, s.setMode(mode)); err != nil {
		return err
	}
	s.EmitNotice("now in " + mode + " mode; the conversation is kept")
	if s.options.Interactive {
		return nil
	}
	task, _ := s.readOptionalInput(ctx, "What should it do?")
	if task == "" {
		s.EmitNotice(`continue with git mc --continue --mode ` + mode + ` "task"`)
		return ctx.Err()
	}
	return s.RunTurn(ctx, task)
}
