// Package guided is a tutor that asks questions and never writes the solution.
//
// Go gathers the evidence and writes the hints; the model has no tools. A request
// that contains the learner's code can only yield a question in a closed vocabulary,
// and a request that yields unrestricted prose contains none of that code. Rejected
// text and the model's reasoning are never returned to the caller.
package guided

import (
	"context"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/gitops"
)

// Commands that a learner can enter instead of an answer.
const (
	HintCommand  = "/hint"
	NextCommand  = "/next" // move to the next suspect
	CheckCommand = "/check"
	RecapCommand = "/recap"
)

const maxReportedPaths = 3

// IsCommand reports whether input is one of the tutor's commands.
func IsCommand(input string) bool {
	return slices.Contains([]string{HintCommand, NextCommand, CheckCommand, RecapCommand}, input)
}

// Lesson is the input for the tutor's next reply.
type Lesson struct {
	Repo     *gitops.Repo
	Model    *llm.Model
	Material Material
	State    LessonState // before Input
	Input    string      // the learner's text, or a command
	// RunTests runs the check and passes focus to GatherEvidence. It returns nil if there is no check or it was declined.
	RunTests func(ctx context.Context, focus string) (*Evidence, error)
	// OnRequest is called before each request to Model.
	OnRequest func()
}

// Result is a reply that is safe to display.
type Result struct {
	Reply
	State           LessonState
	IsModelQuestion bool      // the model wrote Question; otherwise it is built in
	Withheld        bool      // some of the model's text was rejected
	UsesMaterial    bool      // no test located the problem, so the lesson is about Lesson.Material
	Usage           llm.Usage // of the last request
}

// tutor is the state of one exchange.
type tutor struct {
	Lesson
	state    LessonState
	catalog  *catalog
	changes  changeSet
	suspect  *suspectCode // nil if there is none
	isSolved bool         // the tests failed before this exchange, and pass now
	// fixedQuestion is set if the evidence determines the next experiment, so that the model is not asked.
	fixedQuestion string
	remarks       []string
	result        Result
}

// GenerateReply returns the tutor's reply to l.Input and the new state of the lesson.
func GenerateReply(ctx context.Context, l Lesson) (Result, error) {
	t := &tutor{Lesson: l, state: l.State}
	request, statedLanguage, err := t.classifyInput(ctx)
	if err != nil {
		return Result{}, err
	}
	if !IsCommand(l.Input) {
		t.state.Language = selectLanguage(l.Input, statedLanguage, t.state.Language)
	} else if t.state.Language == "" {
		t.state.Language = selectLanguage(t.state.Goal, "", "")
	}
	t.catalog = getCatalog(t.state.Language)
	switch {
	case l.Input == RecapCommand:
		t.result.Reply, err = t.buildRecap(ctx)
	case request == requestDefinition:
		t.result.Reply, err = t.explainConcept(ctx)
	default:
		t.result.Reply, err = t.guideDebugging(ctx, request)
	}
	t.state.OpenQuestion = t.result.Question
	t.result.State = t.state
	return t.result, err
}

func (t *tutor) guideDebugging(ctx context.Context, request requestKind) (reply Reply, err error) {
	if err := t.updateEvidence(ctx); err != nil {
		return Reply{}, err
	}
	// Small models take "I changed it" for a request for the solution.
	if t.isSolved || request == requestSolution && len(t.changes.paths) > 0 {
		request = requestDebug
	} else if request == requestSolution {
		t.remarks = slices.Insert(t.remarks, 0, t.catalog.refusal)
	}
	t.moveOnLadder(request)
	t.result.UsesMaterial = !t.hasRanking() && !t.isSolved
	if t.state.Snapshot, err = takeSnapshot(t.Repo, t.listDiscussedPaths()); err != nil {
		return Reply{}, err
	}
	if reply.Remark = strings.Join(t.remarks, " "); request == requestSolution {
		reply.Question = t.buildQuestion("")
	} else if reply.Question, err = t.askQuestion(ctx, request); err != nil {
		return Reply{}, err
	}
	return t.translateReply(ctx, reply)
}

// updateEvidence runs the tests unless their result for the current code is known, and reports what has changed.
func (t *tutor) updateEvidence(ctx context.Context) (err error) {
	if t.changes, err = t.state.Snapshot.findChanges(t.Repo); err != nil {
		return err
	}
	if paths := t.changes.paths; len(paths) > 0 {
		var names []string
		for _, path := range paths[:min(len(paths), maxReportedPaths)] {
			names = append(names, formatInlineCode(path))
		}
		if len(paths) > maxReportedPaths {
			names = append(names, "…")
		}
		t.addRemark(t.catalog.changed, "{changes}", strings.Join(names, ", "))
	} else if t.state.Evidence != nil && t.Input != CheckCommand {
		return nil
	}
	previous, focus := t.state.Evidence, t.formatLearnerText()
	if t.state.Evidence, err = t.RunTests(ctx, focus); err != nil {
		return err
	}
	t.compareEvidence(previous)
	return nil
}

// formatLearnerText returns the learner's first and current input.
func (t *tutor) formatLearnerText() string {
	if IsCommand(t.Input) {
		return t.state.Goal
	}
	return strings.TrimSpace(t.state.Goal + "\n" + t.Input)
}

// listDiscussedPaths returns the files whose edits are detected even outside a git repository.
func (t *tutor) listDiscussedPaths() (paths []string) {
	for _, file := range t.Material.Files {
		paths = append(paths, file.Path)
	}
	if t.hasRanking() {
		for _, suspect := range t.state.Evidence.Suspects {
			paths = append(paths, suspect.Path)
		}
	}
	return paths
}
