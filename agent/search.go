package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"miniclaude/agent/candidate"
	"miniclaude/agent/faultloc"
	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/tools/textedit"
)

const (
	maxShownSuspects     = 5
	maxShownAlternatives = 3
)

// searchState is what the searches of one turn share.
type searchState struct {
	searchDuration  time.Duration // counts against SearchTimeout
	suspects        []faultloc.Suspect
	hasRequestedFix bool
	isFixConfirmed  bool // the model has stated that the code is to be fixed, not the tests
}

// searchBeforeLoop searches for a fix if that is the task. If isHandled is false, the loop must do what is left.
func (r *turnState) searchBeforeLoop(ctx context.Context, intent protocol.Intent) (isHandled bool, err error) {
	if r.hasRequestedFix || r.state.StepCount > 0 || intent != protocol.IntentFixTests && !verify.HasFailureLog(r.state.Task) {
		return false, nil
	}
	if !r.canSearch() || !r.confirmFix(ctx) {
		return false, nil
	}
	r.state.Intent = protocol.IntentFixTests
	answer, err := r.searchForFix(ctx, r.state.Task)
	if err != nil {
		return true, err
	} else if answer == "" {
		r.attachSuspects(ctx)
		return false, nil
	}
	r.emitAnswer(answer)
	isDone, err := r.verifyChanges(ctx)
	return isDone || err != nil, err
}

// searchAfterCheck searches for a fix of the failures that the turn's changes have left. It reports whether it committed one.
func (r *turnState) searchAfterCheck(ctx context.Context, failures string) (isFixed bool, err error) {
	if !r.canSearch() || r.searchedStepCount == r.state.StepCount {
		return false, nil
	}
	answer, err := r.searchForFix(ctx, failures)
	if answer != "" {
		r.emitAnswer(answer)
	}
	return answer != "", err
}

// canSearch may scan the work tree for a check command, so it must not run at every step.
func (r *turnState) canSearch() bool {
	return r.state.CanChangeFiles && r.searchDuration < r.SearchTimeout && r.Check.ResolveCommand(r.Repo) != ""
}

// confirmFix asks the model, once, what the user wants done about the failures. Search changes only
// the code, which is wrong if the user asks for an explanation or says that the tests are outdated.
func (r *turnState) confirmFix(ctx context.Context) bool {
	if !r.hasRequestedFix {
		r.hasRequestedFix = true
		r.emitEvent(event.Event{Kind: event.KindRequestSent, Text: "classifying the task"})
		reply, err := r.Model.CompleteText(ctx, protocol.BuildFixQuestion(r.state.Task))
		r.recordUsage(reply.Usage)
		r.isFixConfirmed = err == nil && protocol.IsFixAnswer(reply.Content) // the loop reports a server's error
	}
	return r.isFixConfirmed
}

// searchForFix runs one search for the tests that text names, and commits its result.
// It returns the answer for the user, or "" if nothing changed.
func (r *turnState) searchForFix(ctx context.Context, text string) (answer string, err error) {
	verifier := r.newVerifier()
	search := candidate.Search{
		Model: r.Model, Turn: r.turn, Workspace: r.Workspace, IsFixTask: r.isFixConfirmed, Originals: map[string]string{},
		OnProgress:  func(text string) { r.emitEvent(event.Event{Kind: event.KindRequestSent, Text: text}) },
		RecordUsage: func(usage llm.Usage) { r.recordUsage(usage) },
	}
	if words, _, _ := strings.Cut(r.state.Task, "\n\n"); !verify.HasFailureLog(words) {
		search.Instruction = textedit.TruncateLine(words, 600) + "\n"
	}
	changes, err := r.turn.ListTurnChanges()
	if err != nil || verifier.HasTestChanges(changes) { // a test that the model has just written is no specification
		return "", nil
	}
	for _, change := range changes {
		search.Originals[string(change.Path)] = textedit.DecodeText(change.Original.Content)
	}
	if !search.HasEditableFunction() {
		return "", nil
	}
	if search.Runner, err = verifier.NewTestRunner(ctx); err != nil {
		return "", ctx.Err() // the check reports that it is missing or declined
	}
	startTime := time.Now()
	searchCtx, cancel := context.WithTimeout(ctx, r.SearchTimeout-r.searchDuration)
	defer cancel()
	result, err := search.Run(searchCtx, text)
	r.searchDuration, r.searchedStepCount = r.searchDuration+time.Since(startTime), r.state.StepCount
	if len(changes) == 0 || len(result.Changes) > 0 { // otherwise the ranking is of code that the model broke
		r.suspects = result.Suspects
	}
	var serverErr *llm.Error
	if errors.As(err, &serverErr) { // the loop reports it again if chat requests fail too
		r.emitNotice("the search stopped: " + err.Error())
	} else if err = cmp.Or(ctx.Err(), err); err != nil {
		return "", err
	}
	for _, rejection := range result.Rejections[:min(len(result.Rejections), maxShownAlternatives)] {
		r.emitNotice("rejected a change that passes the tests: it " + rejection)
	}
	if len(result.Changes) > 0 {
		return r.commitFix(ctx, result)
	}
	if result.CandidateCount > 0 {
		cause := ""
		if searchCtx.Err() != nil {
			cause = " within mc.searchTimeout"
		}
		r.emitNotice(fmt.Sprintf("no fix among %s%s", english.Plural(result.CandidateCount, "candidate", ""), cause))
	}
	return "", nil
}

// commitFix applies the changes of result as edit_file calls.
func (r *turnState) commitFix(ctx context.Context, result candidate.Result) (answer string, err error) {
	answer = fmt.Sprintf("Changed `%s`, which fixes %s (%s tried).", strings.Join(result.FunctionNames, "`, `"),
		english.Plural(result.FixedCount, "failing test", ""), english.Plural(result.CandidateCount, "candidate", ""))
	for _, change := range result.Changes {
		oldText, newText := change.ExtractChangedLines()
		action, err := r.Workspace.PlanTextUpdate(change.Path, change.OldText, change.NewText, newText, "edited "+change.Path)
		if err != nil {
			return "", err
		}
		outcome, err := r.executePipelineAction(ctx, "edit_file", map[string]string{"path": change.Path, "old_text": oldText, "new_text": newText}, action, answer)
		if err != nil {
			return "", err
		} else if outcome.Failed {
			return "", &IncompleteTurnError{Reason: "the fix for " + change.Path + " was not applied (" + outcome.Text + ")"}
		}
	}
	r.searchedStepCount = r.state.StepCount
	if len(result.Alternatives) > 0 {
		answer += "\n\nThese alternatives also pass the tests, so check which change is right:"
	}
	for _, alternative := range result.Alternatives[:min(len(result.Alternatives), maxShownAlternatives)] {
		answer += "\n\n```diff\n" + alternative.FormatDiff() + "```"
	}
	return answer, nil
}

// reportSuspects shows the ranking of the last search, which is useful when the turn has failed.
func (r *turnState) reportSuspects() {
	if len(r.suspects) > 0 {
		r.emitNotice("the likeliest fault locations:" + formatSuspects(r.suspects[:min(len(r.suspects), maxShownSuspects)]))
	}
}

// attachSuspects sends the model the code of the likeliest suspects, before the loop takes over from a search.
func (r *turnState) attachSuspects(ctx context.Context) {
	const maxAttachedSuspects = 2
	if len(r.suspects) == 0 {
		return
	}
	suspects := r.suspects[:min(len(r.suspects), maxAttachedSuspects)]
	r.state.FailingFunctions = map[string]string{suspects[0].Path: suspects[0].Name}
	locations := formatSuspects(suspects)
	r.appendFeedback("The fault is most likely here:" + locations + r.attachFailureCode(ctx, locations))
}

// formatSuspects returns a line for each suspect, in the form that editors' quickfix lists read.
func formatSuspects(suspects []faultloc.Suspect) (text string) {
	for _, suspect := range suspects {
		line := suspect.FirstLine
		if len(suspect.Lines) > 0 {
			line = suspect.Lines[0].Number
		}
		text += fmt.Sprintf("\n%s:%d: %s (%s)", suspect.Path, line, suspect.Name, suspect.Reason)
	}
	return text
}
