package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"miniclaude/agent/llm"
	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/hooks"
	"miniclaude/modes/review"
	"miniclaude/tools/filetype"
)

// connectTimeout limits the delay of a commit to under a second if the server does not respond.
const connectTimeout = 700 * time.Millisecond

// staticChecksTimeout keeps the checks that need no model under 100 ms, with the start of the process. It ends
// only the search for broken callers, which does not decide whether the commit proceeds.
const staticChecksTimeout = 80 * time.Millisecond

var errCommitAborted = errors.New("the commit was stopped; fix it and commit again, or pass --no-verify to commit as it is")

// commitReview is the state of one run of the pre-commit hook.
type commitReview struct {
	*env
	view            reviewView
	printedFindings []string
}

// runPreCommitHook reviews the commit being created. An error aborts the commit.
func (e *env) runPreCommitHook(c *cli.Context) error {
	callersContext, cancel := context.WithTimeout(c.Context, staticChecksTimeout)
	defer cancel()
	repo, err := e.requireRepository()
	if err != nil {
		return err
	}
	config, err := e.LoadConfig()
	if err != nil {
		return err
	}
	onCommit := strings.ToLower(cmp.Or(config.GetValue("mc.review.onCommit"), "ask"))
	if !slices.Contains([]string{"ask", "always", "never"}, onCommit) {
		return app.NewUsageError("mc.review.onCommit is %q; set it to ask, always or never", onCommit)
	}
	h := &commitReview{env: e}
	h.view = reviewView{e.term, repo.Prefix, func(finding string) {
		h.printedFindings = append(h.printedFindings, finding)
		e.term.PrintResult(finding)
	}}
	r, err := h.view.runStaticChecks(c.Context, repo, review.NewPreCommitTarget(repo, hooks.IsAmendingCommit()))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.Findings, func(f review.Finding) bool { return f.Rule == review.RuleSecret || f.Rule == review.RuleConflict }) {
		e.term.PrintNotice(fmt.Sprintf("to allow a false positive, put %s in a comment on its line, or give the file the attribute %s in .gitattributes",
			filetype.AllowMarker, filetype.AllowAttribute))
		return errCommitAborted
	}
	if err := h.view.runStage(r, "checking callers", func(func(string)) error { return r.CheckCallers(callersContext) }); errors.Is(err, review.ErrCallersUnchecked) {
		e.term.PrintNotice(review.ErrCallersUnchecked.Error() + "; git mc review does")
	} else if err != nil && callersContext.Err() == nil {
		e.term.PrintWarning("callers were not checked: " + err.Error())
	}
	if onCommit != "never" && r.NeedsModel() && h.isServerReachable(c.Context) && (onCommit == "always" || h.confirmModelReview()) {
		return h.reviewWithModel(c.Context, r)
	}
	if h.view.warnUnreviewed(r.Report); len(r.Unreviewed) > 0 {
		return h.confirmCommit("The review is incomplete.")
	}
	return c.Err()
}

func (h *commitReview) isServerReachable(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, err := h.ConnectServer(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("the server did not answer in time")
	}
	if err != nil {
		h.warnModelUnavailable(err)
	}
	return err == nil
}

func (h *commitReview) warnModelUnavailable(err error) {
	cause, _, _ := strings.Cut(err.Error(), "\n") // omit the setup instructions
	h.term.PrintWarning("no secret or conflict marker; committing without the model's review: " + cause)
}

func (h *commitReview) confirmModelReview() bool {
	index, err := h.selectOption("Have the model review this commit?", "Skip", "Review")
	if errors.Is(err, ui.ErrNoTerminal) {
		h.term.PrintNotice("no secret or conflict marker; there is no terminal to offer the model's review on")
	}
	return err == nil && index == 1
}

func (h *commitReview) reviewWithModel(ctx context.Context, r *review.Review) error {
	err := h.runModelReview(ctx, r, h.view, review.ModelOptions{}, isStderrTerminal() && h.term.CanPrompt())
	h.view.printSummary(r.Report)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case llm.HasCause(err, llm.CauseNoServer) && len(r.Findings) == 0:
		h.warnModelUnavailable(err)
		return nil
	case err != nil:
		h.term.PrintWarning(err.Error())
	}
	switch {
	case len(r.Findings) > 0:
		return h.confirmCommit("The review has findings.")
	case len(r.Unreviewed) > 0:
		return h.confirmCommit("The review is incomplete.")
	}
	return nil
}

func (h *commitReview) confirmCommit(problem string) error {
	if index, err := h.selectOption(problem+" Commit anyway?", "Stop", "Commit anyway"); err != nil || index == 0 {
		return errCommitAborted
	}
	return nil
}

// selectOption prompts for one of options. It repeats the findings if a hook manager captures stdout.
func (h *commitReview) selectOption(title string, options ...string) (int, error) {
	if !isStderrTerminal() {
		return 0, ui.ErrNoTerminal
	}
	detail := ""
	if !h.term.IsTerminal() {
		detail = strings.Join(h.printedFindings, "\n")
	}
	return h.term.PromptSelect(title, detail, options)
}

// isStderrTerminal is false under an editor or git client started from a terminal:
// the process has a controlling terminal, but the user would not see a prompt on it.
func isStderrTerminal() bool { return term.IsTerminal(int(os.Stderr.Fd())) }
