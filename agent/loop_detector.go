package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/protocol"
	"miniclaude/agent/verify"
	"miniclaude/tools/textedit"
)

const (
	maxIdenticalCalls = 3 // consecutive identical calls
	maxRepeatedCalls  = 2 // consecutive calls that repeat an earlier call and its result
	maxIdleCalls      = 5 // consecutive calls without progress
)

type digest [sha256.Size]byte

// loopDetector detects repetition without progress. Progress is a new change or a
// new result, so twenty similar writes or an edit-and-test cycle are not a loop.
type loopDetector struct {
	changes        map[digest]bool
	calls          map[digest]bool        // calls with their results, since the last new change
	results        map[digest]bool        // since the last new change
	idleCalls      []protocol.CallOutcome // the last call that made progress, and all calls since
	repeatCount    int
	lastSignature  string // name and arguments of the previous call
	identicalCount int
	hasWarned      bool
}

// insertDigest adds the digest of parts to the set and reports whether it was absent.
func insertDigest(set *map[digest]bool, parts ...string) bool {
	if *set == nil {
		*set = map[digest]bool{}
	}
	key := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	exists := (*set)[key]
	(*set)[key] = true
	return !exists
}

// observeOutcome records a call and sets outcome.IsDuplicate. It returns a description of the detected loop, or "".
func (d *loopDetector) observeOutcome(outcome *protocol.CallOutcome) (description string) {
	text := outcome.Result.Text
	isCommand := outcome.Call.Name == "run_command"
	if isCommand {
		text = verify.StripVolatileText(text)
	}
	isNewChange := outcome.ChangeKey != "" && insertDigest(&d.changes, outcome.ChangeKey)
	if isNewChange {
		d.clearSeenResults()
	}
	isNewCall := insertDigest(&d.calls, outcome.Call.Name, string(outcome.Call.Arguments), text)
	if outcome.Result.Failed && isCommand { // the same error for a differently spelled command is the same result
		for _, word := range strings.Fields(outcome.Target) {
			text = strings.ReplaceAll(text, word, "")
		}
	}
	outcome.IsDuplicate = !insertDigest(&d.results, text)
	signature := outcome.Call.Name + string(outcome.Call.Arguments)
	if d.identicalCount++; signature != d.lastSignature {
		d.lastSignature, d.identicalCount = signature, 1
	}
	if d.identicalCount >= maxIdenticalCalls { // regardless of the result
		return "the same call again and again: " + formatCallLabel(*outcome)
	}
	if isNewChange || outcome.ChangeKey == "" && !outcome.IsDuplicate && (isCommand || !outcome.Result.Failed) {
		d.idleCalls, d.repeatCount, d.hasWarned = []protocol.CallOutcome{*outcome}, 0, false
		return ""
	}
	d.idleCalls = append(d.idleCalls, *outcome)
	if d.repeatCount++; isNewCall {
		d.repeatCount = 0
	}
	if d.repeatCount < maxRepeatedCalls && len(d.idleCalls) <= maxIdleCalls {
		return ""
	}
	return d.describeLoop()
}

// clearSeenResults permits repeated reads, after a file changed or results left the context.
func (d *loopDetector) clearSeenResults() { d.calls, d.results = nil, nil }

// markWarned records a warning about the current loop and reports whether it is the first.
func (d *loopDetector) markWarned() bool {
	hadWarned := d.hasWarned
	d.hasWarned = true
	return !hadWarned
}

func (d *loopDetector) describeLoop() string {
	recent := d.idleCalls[1:]
	if d.repeatCount >= maxRepeatedCalls {
		recent = d.idleCalls[len(d.idleCalls)-d.repeatCount:]
	}
	var names []string
	failed, changed := true, false
	for _, outcome := range recent {
		if !slices.Contains(names, formatCallLabel(outcome)) {
			names = append(names, formatCallLabel(outcome))
		}
		failed, changed = failed && outcome.Result.Failed, changed || outcome.ChangeKey != ""
	}
	calls := strings.Join(names, ", ")
	switch {
	case changed:
		return "the same change is made and taken back: " + calls
	case d.repeatCount >= maxRepeatedCalls:
		return "going round and round: " + calls
	case failed:
		return fmt.Sprintf("%d failures in a row: %s", len(recent), calls)
	}
	return fmt.Sprintf("%d calls that brought nothing new: %s", len(recent), calls)
}

func formatCallLabel(outcome protocol.CallOutcome) string {
	return outcome.Call.Name + " " + textedit.TruncateMiddle(cmp.Or(outcome.Target, string(outcome.Call.Arguments)), 100)
}
