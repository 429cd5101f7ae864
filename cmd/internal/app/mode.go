package app

import (
	"context"
	"slices"
	"strings"

	"miniclaude/modes"
)

// ModeMenuItems has one entry per mode: its name, padding and a description.
var ModeMenuItems = []string{
	"auto     does the work",
	"explain  does the work, and explains each change",
	"guided   asks questions, and leaves the code to you",
	"review   only reads, and reports findings",
}

// GetModeName returns the name of the current mode.
func (s *Session) GetModeName() string { return s.mode.Name }

// SwitchMode changes the mode of subsequent turns and emits a notice.
func (s *Session) SwitchMode(name string) error {
	if err := s.setMode(name); err != nil {
		return err
	}
	s.EmitNotice("now in " + name + " mode; the conversation is kept")
	return nil
}

func (s *Session) setMode(name string) error {
	mode, err := modes.FindByName(name)
	if err != nil {
		return NewUsageError("%v", err)
	}
	s.mode = mode
	return nil
}

// PromptForMode prompts for a mode other than the current one and returns its name.
func (s *Session) PromptForMode(ctx context.Context) (string, error) {
	items := slices.DeleteFunc(slices.Clone(ModeMenuItems), func(item string) bool { return strings.HasPrefix(item, s.mode.Name+" ") })
	index, err := s.frontend.SelectOption(ctx, "Switch from "+s.mode.Name+" to which mode?", items)
	if err != nil {
		return "", err
	}
	return strings.Fields(items[index])[0], nil
}
