package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/modes/audit"
)

const memoryFileName = "MINICLAUDE.md"

// CreateMemoryFile writes a first memory file from the project's facts, as a step. It uses no
// model, which could invent commands, and refuses to shadow an existing memory file.
func (s *Session) CreateMemoryFile(ctx context.Context) (err error) {
	stopProgress := s.frontend.StartProgress("reading the project")
	facts, err := audit.CollectFacts(ctx, s.repo)
	if stopProgress(); err != nil {
		return err
	}
	path, existing := s.repo.GetAbsolutePath(memoryFileName), facts.Memory
	if _, err := os.Lstat(path); err == nil {
		existing = memoryFileName
	}
	if existing != "" {
		return fmt.Errorf("%s is already this project's memory file; edit that file instead", existing)
	}
	text := formatMemoryFile(facts, s.check.ResolveCommand(s.repo))
	turn, err := s.stored.BeginTurn("Add "+memoryFileName, s.stored.Model, s.mode.Name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, turn.EndTurn()) }()
	var writeErr error
	step, err := turn.RunCheckpointed(session.Change{Call: event.ToolCall{Name: "write_file"}, Target: memoryFileName, Paths: []string{memoryFileName}}, func() {
		writeErr = os.WriteFile(path, []byte(text), 0o666)
	})
	if err := cmp.Or(err, writeErr); err != nil {
		return err
	}
	if step.Commit != "" {
		s.frontend.EmitEvent(event.Event{Kind: event.KindStep, Commit: step.Commit, Paths: step.Paths, Diff: step.Diff})
	}
	for _, notice := range append(step.Notices, "wrote "+memoryFileName+"; add your conventions to it, briefly, since every request includes it") {
		s.EmitNotice(notice)
	}
	return nil
}

func formatMemoryFile(facts *audit.Facts, checkCommand string) string {
	const maxListedNames = 6
	var lines []string
	addList := func(label string, names []string) {
		if len(names) > 0 {
			lines = append(lines, "- "+label+": "+strings.Join(names[:min(len(names), maxListedNames)], ", "))
		}
	}
	listNames := func(sizes []audit.Size, minLines int) (names []string) {
		for _, size := range sizes {
			if size.Lines >= minLines && size.Name != "" {
				names = append(names, size.Name)
			}
		}
		return names
	}
	var manifests []string
	for _, manifest := range facts.Manifests {
		manifests = append(manifests, manifest.Path)
	}
	addList("Languages", listNames(facts.Languages, facts.Total.Lines/20))
	addList("Manifests", manifests)
	addList("Main directories", listNames(facts.Tree, facts.Total.Lines/20))
	addList("Entry points", facts.EntryPoints)
	addList("Tests are in", listNames(facts.Tests, 0))
	if checkCommand != "" {
		lines = append(lines, "- Changes are checked with `"+checkCommand+"`")
	}
	return "# Project rules\n\n" + strings.Join(append(lines, "- Follow the style of the surrounding code."), "\n") + "\n"
}
