package session

import (
	"encoding/json"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/secrets"
)

// privateText keeps the content of excluded files out of the stored transcript. A command can read
// any file, so its output is compared with those files; what the model then repeats is masked too.
type privateText struct {
	repo          *gitops.Repo
	sourcePaths   []string // absolute paths of the excluded files, or of their copies, before the last command
	seenTexts     []string // the excluded content that the model has read or written in this turn
	isPathPrivate map[string]bool
}

// setSources records the excluded files that existed before call, a call that could read any path.
func (p *privateText) setSources(call *pendingCall) {
	if call.scan == nil {
		return
	}
	copies := map[string]string{}
	for _, file := range call.Backups {
		copies[string(file.Path)] = getPreimagePath(p.repo, file.File.Blob.String())
	}
	p.sourcePaths = nil
	for _, file := range call.scan.files {
		if copyPath, isCopied := copies[file.path]; isCopied {
			p.sourcePaths = append(p.sourcePaths, copyPath)
		} else if file.metadata.mode.IsRegular() && (file.coverage == coverageBackedUp || secrets.IsCredentialFile(file.path)) {
			p.sourcePaths = append(p.sourcePaths, p.repo.GetAbsolutePath(file.path))
		}
	}
}

// RecordShownEvents is RecordEvent for the output of commands that the user ran before the turn, which could read any path.
func (t *Turn) RecordShownEvents(events []event.Event) error {
	if t.repo.IsRepository() {
		status, err := t.repo.ReadStatus(true)
		if err != nil {
			return err
		}
		excluded := classifyStatus(status, func(name string) bool { return t.repo.GetMetadataExclusionReason(name) != "" })
		scan := &workTreeScan{treeScan: scanTree(t.repo, []scanEntry{{path: "."}}, excluded, nil)}
		t.mutex.Lock()
		t.private.setSources(&pendingCall{scan: scan})
		t.mutex.Unlock()
	}
	for _, e := range events {
		if err := t.RecordEvent(e); err != nil {
			return err
		}
	}
	return nil
}

// maskEvent returns e without the lines that quote excluded files.
func (p *privateText) maskEvent(e event.Event) event.Event {
	for _, call := range e.ToolCalls {
		p.addWrittenText(call)
	}
	isFileToolResult := len(e.ToolCalls) > 0 && (strings.HasSuffix(e.ToolCalls[0].Name, "_file") || slices.Contains([]string{"list_files", "search"}, e.ToolCalls[0].Name))
	switch {
	case e.Private:
		p.addSeenText(e.Text)
	case e.Kind == event.KindToolResult && !isFileToolResult || e.Kind == event.KindFeedback || e.Kind == event.KindCheck || e.Kind == event.KindShown:
		e.Text = p.maskOutput(e.Text)
	}
	if len(p.seenTexts) == 0 || e.Kind == event.KindPrompt {
		return e
	}
	e.Text, e.Reasoning = p.maskSeenText(e.Text), p.maskSeenText(e.Reasoning)
	if json.Valid([]byte(e.Context)) {
		e.Context = string(p.maskArguments(json.RawMessage(e.Context)))
	} else {
		e.Context = p.maskSeenText(e.Context)
	}
	e.ToolCalls = slices.Clone(e.ToolCalls)
	for i := range e.ToolCalls {
		e.ToolCalls[i].Arguments = p.maskArguments(e.ToolCalls[i].Arguments)
	}
	return e
}

// maskArguments masks the values in a JSON object, except those that the conversation needs to stay valid.
func (p *privateText) maskArguments(arguments json.RawMessage) json.RawMessage {
	return replaceJSONStrings(arguments, func(key, text string) string {
		if key == "" || slices.Contains([]string{"path", "from", "to", "tool", "intent"}, key) {
			return text
		}
		return p.maskSeenText(text)
	})
}

func (p *privateText) addSeenText(text string) {
	if text != "" && !slices.Contains(p.seenTexts, text) {
		p.seenTexts = append(p.seenTexts, text)
	}
}

// addWrittenText records the text that call writes to, or replaces in, an ignored or credentials file.
func (p *privateText) addWrittenText(call event.ToolCall) {
	var arguments struct {
		Path    string `json:"path"`
		Content string `json:"content"`
		OldText string `json:"old_text"`
		NewText string `json:"new_text"`
	}
	_ = json.Unmarshal(call.Arguments, &arguments) // other tools have other arguments
	if arguments.Content+arguments.OldText+arguments.NewText == "" {
		return
	}
	name := p.normalizePath(arguments.Path)
	if _, isKnown := p.isPathPrivate[name]; !isKnown {
		p.isPathPrivate[name] = secrets.IsCredentialFile(name)
		if _, err := p.repo.GetObjectSize("HEAD:" + name); err != nil && !p.isPathPrivate[name] { // a committed file needs no subprocess
			ignored, _ := p.repo.ListIgnoredPaths([]string{name}) // it fails for a path that the tool rejects too
			p.isPathPrivate[name] = len(ignored) > 0
		}
	}
	if p.isPathPrivate[name] {
		p.addSeenText(arguments.Content)
		p.addSeenText(arguments.OldText)
		p.addSeenText(arguments.NewText)
	}
}

func (p *privateText) maskSeenText(text string) string {
	if len(p.seenTexts) == 0 || text == "" {
		return text
	}
	mask := secrets.NewOverlapMask(text)
	for _, source := range p.seenTexts {
		mask.AddSource([]byte(source))
	}
	public, _ := mask.SplitText()
	return public
}

// maskOutput masks the lines of a command's output that quote a file in sourcePaths.
func (p *privateText) maskOutput(output string) string {
	if len(p.sourcePaths) == 0 {
		return output
	}
	mask, buffer := secrets.NewOverlapMask(output), make([]byte, 1<<20)
	for _, sourcePath := range p.sourcePaths {
		addSourceFile(mask, sourcePath, buffer)
	}
	public, private := mask.SplitText()
	p.addSeenText(private)
	return public
}

// addSourceFile adds a file to mask, in chunks the size of buffer. Of a file that is too large to back up, it adds the first and last chunks.
func addSourceFile(mask *secrets.OverlapMask, absolutePath string, buffer []byte) {
	metadata := statPath(absolutePath)
	if !metadata.mode.IsRegular() {
		return
	}
	file, err := os.Open(absolutePath)
	if err != nil {
		return // the command could not read it either, or has deleted it
	}
	defer file.Close()
	const overlapBytes = 64
	step := int64(len(buffer) - overlapBytes)
	if metadata.size > gitops.MaxBackupFileSize {
		step = metadata.size - step
	}
	for offset := int64(0); offset < metadata.size; offset += step {
		count, _ := io.ReadFull(io.NewSectionReader(file, offset, metadata.size), buffer) // the last chunk is short
		if mask.AddSource(buffer[:count]); count >= 2 && offset == 0 && buffer[0] >= 0xfe {
			mask.AddSource([]byte(gitops.DecodeText(buffer[:count]))) // UTF-16
		}
	}
}

// normalizePath returns a path argument of a tool call relative to the work tree root.
func (p *privateText) normalizePath(argument string) string {
	return strings.TrimLeft(strings.TrimPrefix(path.Clean(strings.TrimSpace(argument)), p.repo.Root), "/")
}
