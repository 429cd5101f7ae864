package agent

import (
	"context"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/tools"
	"miniclaude/tools/excerpt"
)

// A prompt token costs about 30 ms on a CPU, so these limits do not grow with the context size.
const (
	maxMapTokens         = 500
	maxFailureCodeTokens = 1000
)

// buildSystemPrompt returns the system message of every request in a conversation.
func (a *Agent) buildSystemPrompt() string {
	text := a.Mode.Prompt
	if a.Repo.Prefix != "" {
		text += " The user is in the directory " + a.Repo.Prefix
	}
	if a.Memory != "" {
		text += "\n\nThe project's rules:\n" + a.Memory
	}
	return text
}

// gatherContext returns the text that precedes prompt: the repository map on the first turn, and the code that
// prompt is about. The code gets half of the prompt's token budget, and a quarter even after a long prompt.
func (r *turnState) gatherContext(ctx context.Context, prompt string) (string, error) {
	tokenBudget := r.getPromptTokenBudget()
	text, err := r.gatherContextWithin(ctx, prompt, min(tokenBudget/2, max(tokenBudget/4, tokenBudget*2/3-llm.EstimateTokens(prompt))))
	return text + r.loadPromptDirectoryRules(), err
}

// gatherContextWithin is gatherContext with at most maxTokens of code.
func (r *turnState) gatherContextWithin(ctx context.Context, prompt string, maxTokens int) (string, error) {
	shownFiles := r.listLatestShownFiles(false)
	request := repomap.Request{Task: prompt, MaxTokens: maxTokens, ShownFiles: shownFiles, ReadText: r.Workspace.ReadAttachableText}
	if !r.state.History.HasEvent(event.KindTurnEnd) {
		request.MaxMapTokens = min(r.Model.ContextSize/16, maxMapTokens, maxTokens)
	}
	selection, err := repomap.SelectContext(ctx, r.Repo, request)
	if err != nil {
		return "", err
	}
	r.state.FailingFunctions = selection.FailingFunctions
	r.state.NamedFiles, r.state.DefiningFiles, r.state.AttachedFiles = selection.NamedFiles, selection.DefiningFiles, nil
	if selection.Report != "" {
		r.emitNotice(selection.Report)
	}
	paragraphs := selection.Notes
	if selection.Map != "" {
		paragraphs = slices.Insert(paragraphs, 0, "Files:\n"+selection.Map)
	}
	if selection.Diff != "" {
		paragraphs = append(paragraphs, "The user's uncommitted changes, already in the files:\n"+strings.TrimSuffix(selection.Diff, "\n"))
	}
	r.state.AttachedText = ""
	for _, paragraph := range append(paragraphs, r.attachFiles(selection.Files, shownFiles)...) {
		r.state.AttachedText += paragraph + "\n\n"
	}
	return r.state.AttachedText, nil
}

// shrinkContext gathers the prompt's context again at half its size, after the server has rejected
// the turn's first request as too long. Unlike truncation, that keeps the most relevant code whole.
func (r *turnState) shrinkContext(ctx context.Context) error {
	previous := r.state.AttachedText
	if previous == "" || !r.state.History.IsAtPrompt() {
		return nil
	}
	r.Workspace.ClearReadState()
	smaller, err := r.gatherContextWithin(ctx, r.state.Task, llm.EstimateTokens(previous)/2)
	r.state.History.ReplaceInPromptContext(previous, smaller)
	r.restoreVisibleLines()
	return err
}

// attachFailureCode returns the code of the frames and failing tests in output, to append to a
// check's feedback. It returns "" if there is none that the conversation does not already show.
func (r *turnState) attachFailureCode(ctx context.Context, output string) (text string) {
	selection, err := repomap.SelectFailureCode(ctx, r.Repo, repomap.Request{
		Task: output, MaxTokens: min(maxFailureCodeTokens, r.getPromptTokenBudget()/6), ReadText: r.Workspace.ReadAttachableText,
	})
	if err != nil {
		return "" // the feedback is complete without the code
	}
	for _, block := range r.attachFiles(selection.Files, r.listLatestShownFiles(true)) {
		text += "\n\n" + block
	}
	return text
}

// attachFiles records files as read. It returns a block for each that differs from its text
// in shownFiles, the most relevant last, where a small model attends most.
func (r *turnState) attachFiles(files []repomap.AttachedFile, shownFiles map[string]string) (blocks []string) {
	for _, file := range files {
		if !slices.Contains(r.state.AttachedFiles, file.Path) {
			r.state.AttachedFiles = append(r.state.AttachedFiles, file.Path)
		}
		for _, lines := range file.Lines {
			r.Workspace.RecordVisibleLines(file.Path, lines.First, lines.Last)
		}
		if shown, isShown := shownFiles[file.Path]; !isShown || strings.TrimSuffix(shown, "\n") != strings.TrimSuffix(file.Text, "\n") {
			blocks = slices.Insert(blocks, 0, protocol.FormatFileBlock(file.Path, file.Text))
		}
	}
	return blocks
}

// listLatestShownFiles maps each path to the text that the conversation last showed of it.
func (r *turnState) listLatestShownFiles(includesCurrentTurn bool) map[string]string {
	texts := map[string]string{}
	for _, file := range r.state.History.ListShownFiles(includesCurrentTurn) {
		texts[file.Path] = file.Text
	}
	return texts
}

// restoreVisibleLines records as read the lines that the conversation still shows, after the read state was cleared.
func (r *turnState) restoreVisibleLines() {
	for _, shown := range r.state.History.ListShownFiles(true) {
		text, _ := r.readFileText(shown.Path) // an unreadable file has none of the parts
		file := excerpt.NewFile(shown.Path, text)
		parts, _ := excerpt.SplitParts(shown.Text)
		for _, part := range parts {
			if lines, ok := file.FindPart(part); ok {
				r.Workspace.RecordVisibleLines(shown.Path, lines.First, lines.Last)
			}
		}
	}
}

// readFileText returns the text of file if it may be sent to the model without approval.
func (a *Agent) readFileText(file string) (text string, ok bool) {
	data, _, err := repomap.NewReader(a.Repo.Root).ReadPrefix(file, tools.MaxFileBytes)
	return gitops.DecodeText(data), err == nil
}
