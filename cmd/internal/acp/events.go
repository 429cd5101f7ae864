package acp

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/tools/textedit"
)

const (
	// A diff carries both versions of a whole file. Beyond these limits, the step's patch is sent instead.
	maxDiffFileBytes = 512 << 10
	maxDiffFileCount = 20

	maxLiveOutputBytes = 4096
	liveOutputInterval = 200 * time.Millisecond
)

var toolKinds = map[string]sdk.ToolKind{
	"read_file": sdk.ToolKindRead, "list_files": sdk.ToolKindSearch, "search": sdk.ToolKindSearch,
	"write_file": sdk.ToolKindEdit, "edit_file": sdk.ToolKindEdit, "rename_symbol": sdk.ToolKindEdit,
	"delete_file": sdk.ToolKindDelete, "move_file": sdk.ToolKindMove, "run_command": sdk.ToolKindExecute, checkCallName: sdk.ToolKindExecute,
}

// checkCallName is the name under which the check command is displayed as a tool call.
const checkCallName = "check"

// A toolCall is the state of a call that the client displays as running.
type toolCall struct {
	id         sdk.ToolCallId
	title      string
	diffs      []sdk.ToolCallContent
	output     string // the end of the live output
	outputTime time.Time
}

func newTextContent(text string) sdk.ToolCallContent {
	return sdk.ToolContent(sdk.TextBlock(formatCodeBlock("", text)))
}

// replayEvents sends a stored conversation.
func (f *frontend) replayEvents(events []event.Event) {
	f.beginPrompt()
	for _, e := range events {
		if e.Kind == event.KindPrompt {
			f.endPrompt() // a killed process can leave a call without a result
			f.sendUpdate(sdk.UpdateUserMessageText(e.Text))
			f.beginPrompt()
		}
		f.EmitEvent(e)
	}
	f.endPrompt()
}

func (f *frontend) EmitEvent(e event.Event) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	status := sdk.ToolCallStatusCompleted
	if e.Failed {
		status = sdk.ToolCallStatusFailed
	}
	switch e.Kind {
	case event.KindRequestSent:
		f.hasStreamed = false
	case event.KindTextDelta:
		f.sendResponseText(e.Text)
	case event.KindReasoningDelta:
		f.sendUpdate(sdk.UpdateAgentThoughtText(e.Text))
	case event.KindResponse:
		if !f.hasStreamed {
			f.sendResponseText(e.Text)
		}
		f.hasStreamed = false
	case event.KindToolCall:
		f.finishCall(sdk.ToolCallStatusCompleted, "") // the output of a baseline check has no closing event
		if len(e.ToolCalls) > 0 {
			f.startCall(e.ToolCalls[0].Name, e.Text, e.ToolCalls[0].Arguments)
		}
	case event.KindOutputDelta:
		f.sendLiveOutput(e.Text)
	case event.KindStep:
		f.addStep(e)
	case event.KindToolResult:
		f.finishCall(status, e.Text)
	case event.KindCheck:
		if f.call == nil {
			f.startCall(checkCallName, "", nil)
		}
		f.finishCall(status, e.Text)
	case event.KindLoop:
		f.sendNotice("loop: " + e.Text)
	case event.KindCompact:
		f.sendNotice("the conversation so far was summarised to fit the context")
	case event.KindNotice, event.KindUndo, event.KindRedo, event.KindLand:
		f.sendNotice(e.Text)
	case event.KindTurnEnd:
		f.finishCall(status, "")
		f.sendSummary(e)
	}
}

func (f *frontend) sendResponseText(text string) {
	if f.hasStreamed && text != "" {
		f.sendUpdate(sdk.UpdateAgentMessageText(text))
	} else if text = strings.TrimLeft(text, "\r\n"); text != "" {
		f.sendParagraph(text)
		f.hasStreamed = true
	}
}

func (f *frontend) getAbsolutePath(relativePath string) string {
	return filepath.Join(f.root, filepath.FromSlash(relativePath))
}

func (f *frontend) startCall(name, target string, arguments json.RawMessage) {
	f.call = &toolCall{id: newCallID(), title: f.sanitizeText(strings.TrimSpace(name + " " + textedit.TruncateLine(target, 200)))}
	kind, isKnown := toolKinds[name]
	if !isKnown {
		kind = sdk.ToolKindOther
	}
	options := []sdk.ToolCallStartOpt{sdk.WithStartKind(kind), sdk.WithStartStatus(sdk.ToolCallStatusInProgress)}
	if arguments != nil {
		options = append(options, sdk.WithStartRawInput(arguments))
	}
	if isKnown && strings.HasSuffix(name, "_file") && filepath.IsLocal(target) {
		options = append(options, sdk.WithStartLocations([]sdk.ToolCallLocation{{Path: f.getAbsolutePath(target)}}))
	}
	f.sendUpdate(sdk.StartToolCall(f.call.id, f.call.title, options...))
	f.hasStreamed = false
}

// finishCall completes the running call, if there is one.
func (f *frontend) finishCall(status sdk.ToolCallStatus, text string) {
	if f.call == nil {
		return
	}
	options, content := []sdk.ToolCallUpdateOpt{sdk.WithUpdateStatus(status)}, f.call.diffs
	if strings.TrimSpace(text) != "" {
		content = append(content, newTextContent(text))
	}
	if content != nil {
		options = append(options, sdk.WithUpdateContent(content))
	}
	f.sendUpdate(sdk.UpdateToolCall(f.call.id, options...))
	f.call = nil
}

// sendLiveOutput replaces the call's content with the end of its output. Outside a call, the output is the check's.
func (f *frontend) sendLiveOutput(text string) {
	if f.call == nil {
		f.startCall(checkCallName, "", nil)
	}
	output := f.call.output
	output = output[:strings.LastIndexByte(output, '\n')+1] + text // text replaces an unfinished line
	f.call.output = strings.ToValidUTF8(output[max(len(output)-maxLiveOutputBytes, 0):], "")
	if time.Since(f.call.outputTime) >= liveOutputInterval {
		f.call.outputTime = time.Now()
		f.sendUpdate(sdk.UpdateToolCall(f.call.id, sdk.WithUpdateContent([]sdk.ToolCallContent{newTextContent(strings.TrimSuffix(f.call.output, "\r"))})))
	}
}

// addStep adds the diffs of a step to the running call.
func (f *frontend) addStep(step event.Event) {
	if f.call == nil {
		f.startCall("change", strings.Join(step.Paths, ", "), nil)
		defer f.finishCall(sdk.ToolCallStatusCompleted, "")
	}
	diffs, isComplete := f.buildFileDiffs(step)
	if !isComplete && step.Diff != "" {
		diffs = []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(formatCodeBlock("diff", step.Diff)))}
	}
	f.call.diffs = append(f.call.diffs, diffs...)
}

// buildFileDiffs reads both versions from the step's commit, so that a replay shows the same diffs.
func (f *frontend) buildFileDiffs(step event.Event) (diffs []sdk.ToolCallContent, isComplete bool) {
	if len(step.Paths) > maxDiffFileCount {
		return nil, false
	}
	for _, name := range step.Paths {
		var oldText []string // empty for a new file
		newText, exists := "", false
		for _, revision := range []string{step.Commit + "^", step.Commit} {
			size, err := f.repo.GetObjectSize(revision + ":" + name)
			if err != nil {
				continue
			} else if size > maxDiffFileBytes {
				return nil, false
			}
			data, err := f.repo.ReadBlob(revision + ":" + name)
			text := gitops.DecodeText(data)
			if exists = true; err != nil || gitops.IsBinary(text) {
				return nil, false
			} else if revision == step.Commit {
				newText = text
			} else {
				oldText = []string{text}
			}
		}
		if exists { // an excluded file is in neither commit
			diffs = append(diffs, sdk.ToolDiffContent(f.getAbsolutePath(name), newText, oldText...))
		}
	}
	return diffs, len(diffs) > 0
}

func (f *frontend) sendSummary(end event.Event) {
	formatPaths := func(paths []string) string { return textedit.TruncateMiddle(strings.Join(paths, ", "), 400) }
	if len(end.Paths) > 0 {
		fields := []string{"changed " + formatPaths(end.Paths), string(end.Verification)}
		if f.repo.IsRepository() {
			fields = append(fields, "/undo --turn reverses it")
		}
		f.sendNotice(strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), "; "))
	}
	if len(end.UncoveredPaths) > 0 {
		f.sendNotice("⚠ changed without undo: " + formatPaths(end.UncoveredPaths))
	}
}
