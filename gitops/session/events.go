package session

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/secrets"
)

// privateStub replaces, in the stored transcript, content read from files excluded from checkpoints.
const privateStub = "[read from a file excluded from checkpoints, and not stored; read it again if it is needed]"

// turnJournal is the file that a running turn appends events to; its first line is the session state.
// Each transaction copies the new lines into the session ref, so appending starts no git process.
type turnJournal struct {
	state State
	lines []byte // the whole file, up to its last complete line
}

func getTurnJournalPath(r *gitops.Repo, workTree string) string {
	return filepath.Join(r.CommonDir, filepath.FromSlash(workTree), "miniclaude", turnFile)
}

// readTurnJournal returns nil if the work tree has no running or interrupted turn.
func readTurnJournal(r *gitops.Repo, workTree string) (*turnJournal, error) {
	data, err := os.ReadFile(getTurnJournalPath(r, workTree))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	journal := &turnJournal{lines: trimPartialLine(data)}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if err := json.Unmarshal(line, &journal.state); err != nil {
		return nil, corruptJournalError{err}
	}
	return journal, nil
}

func trimPartialLine(data []byte) []byte { return data[:bytes.LastIndexByte(data, '\n')+1] }

// applyTurnState copies the fields that BeginTurn set, unless a transaction has already stored them.
func (s *Session) applyTurnState(turn State) {
	if s.JournalOffset.Journal != turn.JournalOffset.Journal {
		s.Model, s.Mode, s.JournalOffset, s.WorkTree = turn.Model, turn.Mode, turn.JournalOffset, turn.WorkTree
		s.Turns, s.Updated = max(s.Turns, turn.Turns), turn.Updated
	}
}

// readUnstoredEvents returns the journal's event lines that are not yet in the ref, and their end offset.
// The caller must hold the lock, so the journal is either this session's or absent.
func (s *Session) readUnstoredEvents() (lines []byte, end int64, err error) {
	if !s.ownsJournal {
		return nil, s.JournalOffset.Bytes, nil
	}
	file, err := os.Open(s.repo.GetStatePath(turnFile))
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	reader, start := bufio.NewReader(io.NewSectionReader(file, s.JournalOffset.Bytes, math.MaxInt64)), s.JournalOffset.Bytes
	if start == 0 {
		state, _ := reader.ReadBytes('\n') // ReadAll below returns the same error
		start = int64(len(state))
	}
	lines, err = io.ReadAll(reader)
	lines = trimPartialLine(lines)
	return lines, start + int64(len(lines)), err
}

// LoadEvents returns the whole event log, including the events of a running turn.
func (s *Session) LoadEvents() ([]event.Event, error) {
	if !s.repo.IsRepository() {
		return slices.Clone(s.inMemoryEvents), nil
	}
	running, _ := readTurnJournal(s.repo, s.WorkTree) // read before the ref; RecoverJournal handles a corrupt journal
	stored := &Session{repo: s.repo, State: State{ID: s.ID}}
	if err := stored.reloadState(); err != nil {
		return nil, err
	}
	var lines bytes.Buffer
	objects := s.repo.NewObjectStore()
	tree, err := objects.ResolveTree(stored.ref)
	for entry := 1; entry <= stored.Entries && err == nil; entry++ {
		var chunk gitops.Entry
		if chunk, err = objects.FindEntry(tree, getEntryPath(entry)+eventsName); err == nil {
			err = objects.CopyBlob(&lines, chunk.ID)
		}
	}
	if running != nil && running.state.ID == s.ID && running.state.Turns >= stored.Turns {
		stored.applyTurnState(running.state)
		start := max(int(stored.JournalOffset.Bytes), bytes.IndexByte(running.lines, '\n')+1)
		lines.Write(running.lines[min(start, len(running.lines)):])
	}
	var events []event.Event
	for decoder := json.NewDecoder(&lines); err == nil && decoder.More(); {
		var entry event.Event
		err = decoder.Decode(&entry)
		events = append(events, entry)
	}
	if err != nil {
		return nil, newCorruptSessionError(s.ID, err)
	}
	return events, nil
}

// sanitizeEvent returns e with secrets masked and private text and the diff removed.
func sanitizeEvent(e event.Event) event.Event {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if e.Private {
		e.Text = privateStub
	}
	e.Text, e.Context, e.Reasoning, e.Diff = secrets.MaskText(e.Text), secrets.MaskText(e.Context), secrets.MaskText(e.Reasoning), ""
	e.ToolCalls = slices.Clone(e.ToolCalls)
	for i := range e.ToolCalls {
		e.ToolCalls[i].Arguments = maskJSON(e.ToolCalls[i].Arguments)
	}
	return e
}

// maskJSON masks secrets in each decoded string, so escapes cannot hide them. Other bytes are unchanged.
func maskJSON(value json.RawMessage) json.RawMessage {
	return replaceJSONStrings(value, func(key, text string) string {
		// The key may be what identifies its value as a secret.
		name := key[max(0, len(key)-12):] + ": "
		safe := secrets.MaskText(text)
		if safe == text && len(text) < 200 {
			if named, ok := strings.CutPrefix(secrets.MaskText(name+text), name); ok {
				safe = named
			}
		}
		return safe
	})
}

// replaceJSONStrings replaces each string in value by the result of replace. key is "" unless text is the value of an object's member.
func replaceJSONStrings(value json.RawMessage, replace func(key, text string) string) json.RawMessage {
	if !json.Valid(value) {
		return json.RawMessage("{}")
	}
	var replaced []byte
	copied, previous := 0, ""
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.Token()
		if err != nil {
			return append(replaced, value[copied:]...)
		}
		text, isString := token.(string)
		if !isString {
			continue
		}
		quoteOffset := start + bytes.IndexByte(value[start:], '"')
		if !bytes.Contains(value[start:quoteOffset], []byte(":")) {
			previous = ""
		}
		if replacement := replace(previous, text); replacement != text {
			replaced = append(append(replaced, value[copied:quoteOffset]...), bytes.TrimSpace(encodeJSONLine(replacement))...)
			copied = int(decoder.InputOffset())
		}
		previous = text
	}
}

// encodeJSONLine encodes one of this package's types, which cannot fail. It does not escape <, > and &,
// so that a resumed conversation matches the server's prompt cache byte for byte.
func encodeJSONLine[T any](value T) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return line.Bytes()
}

// hasEndEvent reports whether the last journal line is a KindEnd event.
func (j *turnJournal) hasEndEvent() bool {
	var last event.Event
	start := bytes.LastIndexByte(bytes.TrimSpace(j.lines), '\n') + 1
	return json.Unmarshal(j.lines[start:], &last) == nil && last.Kind == event.KindTurnEnd
}
