package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/agent/llm"
	"miniclaude/agent/verify"
	"miniclaude/cmd/internal/app"
	"miniclaude/gitops"
	"miniclaude/modes/review"
)

func newReviewCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name:      "review",
		Usage:     "find bugs, secrets and conflict markers in a change",
		ArgsUsage: "[RANGE] [-- PATH...]",
		Description: "RANGE is one commit or any range, such as HEAD~3.. or main... . Without one, it reviews the session\n" +
			"on a working branch, else the uncommitted changes, else the branch against its upstream.",
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "staged", Aliases: []string{"cached"}, Usage: "review what is staged"},
			&cli.StringFlag{Name: "format", Value: "text", Usage: "print in `FORMAT`: text, json or sarif"},
			&cli.StringFlag{Name: "fail-on", Usage: "exit 1 on a finding of `SEVERITY` or worse: low, medium or high"},
			&cli.BoolFlag{Name: "prove", Usage: "run the project's tests, and a test for each claim, before and after the change"},
			&cli.BoolFlag{Name: "all", Usage: "also list the claims that are neither proved nor confirmed"},
			&cli.BoolFlag{Name: "yes", Usage: "run the repository's code without prompting; it stays sandboxed"},
			&cli.BoolFlag{Name: "no-model", Usage: "run only the checks that need no model"},
			&cli.BoolFlag{Name: "no-lint", Usage: "do not run the project's linter or compiler"},
		}, e.newModelFlags()...),
		Action: e.runReview,
	}}
}

func (e *env) runReview(c *cli.Context) error {
	format, failOn := c.String("format"), review.Severity(strings.ToLower(c.String("fail-on")))
	if !slices.Contains([]string{"text", "json", "sarif"}, format) {
		return app.NewUsageError("there is no format %q; use text, json or sarif", format)
	}
	if c.IsSet("fail-on") && failOn.GetRank() == 0 {
		return app.NewUsageError("there is no severity %q; use low, medium or high", failOn)
	}
	repo, err := e.requireRepository()
	if err != nil {
		return err
	}
	target, err := parseReviewTarget(repo, c.Args().Slice(), c.Bool("staged"))
	if errors.Is(err, review.ErrNoTarget) {
		if failOn != "" {
			return app.NewUsageError("%v", err) // --fail-on must not pass when nothing was reviewed
		}
		e.term.PrintNotice(err.Error())
		return e.printReport(review.NewReport("nothing"), format)
	}
	if err != nil {
		return err
	}

	e.term.PrintNotice("reviewing " + target.Description)
	view := reviewView{e.term, repo.Prefix, func(string) {}}
	if format == "text" {
		findingCount := 0
		view.writeFinding = func(finding string) {
			if findingCount++; e.term.IsTerminal() { // in a pipe, editors parse the location at the start of the line
				finding = e.term.StyleDim(fmt.Sprintf("%d. ", findingCount)) + finding
			}
			e.term.PrintResult(finding)
		}
	}
	r, err := view.runStaticChecks(c.Context, repo, target)
	if errors.Is(err, review.ErrNoSuchPath) {
		return app.NewUsageError("%v", err)
	}
	if err != nil {
		return err
	}
	err = e.runReviewStages(c, r, view)
	view.printSummary(r.Report)
	if format == "text" {
		if err := app.SaveFindings(repo, r.Findings); err != nil {
			e.term.PrintWarning(fmt.Sprintf("a task cannot refer to these findings: %v", err))
		} else if len(r.Findings) > 0 && e.term.IsTerminal() {
			e.term.PrintNotice(e.term.StyleDim(`a task can refer to them, as in "fix finding 1"`))
		}
	}
	if err := errors.Join(err, e.printReport(r.Report, format)); err != nil {
		return err
	}
	meetsThreshold := func(f review.Finding) bool {
		return failOn != "" && f.Severity.GetRank() >= failOn.GetRank() && f.Status != review.StatusUnconfirmed
	}
	if len(r.Unreviewed) > 0 || slices.ContainsFunc(r.Findings, meetsThreshold) {
		return errAlreadyReported
	}
	return nil
}

// runReviewStages runs the stages that follow the static checks, the cheapest first.
func (e *env) runReviewStages(c *cli.Context, r *review.Review, view reviewView) error {
	options, needsModel := review.ModelOptions{ListUnconfirmed: c.Bool("all")}, r.NeedsModel() && !c.Bool("no-model")
	isProving, isLinting := c.Bool("prove") && r.Files > 0, !c.Bool("no-lint") && r.HasLinters()
	err := view.runStage(r, "checking callers", func(func(string)) error { return r.CheckCallers(c.Context) })
	if err == nil && (isProving || isLinting) {
		session, _, openErr := e.term.OpenSession(app.Options{AutoApprove: c.Bool("yes")}, false)
		if openErr != nil {
			return openErr
		}
		defer session.Close()
		executor := session.NewReviewExecutor(c.Context, r)
		defer executor.Close()
		if isProving {
			options.Executor, err = executor, executor.ApproveCheck(c.Context)
		}
		if errors.Is(err, verify.ErrDeclined) {
			err = errors.New("--prove runs the repository's code, which was not approved; pass --yes, or set mc.check")
		}
		if err == nil && isLinting {
			err = view.runStage(r, "running the linter", func(setLabel func(string)) error {
				executor.OnProgress = setLabel
				return executor.RunLinters(c.Context, c.Bool("yes"))
			})
		}
		if err == nil && isProving {
			err = view.runStage(r, "running the tests", func(setLabel func(string)) error {
				executor.OnProgress = setLabel
				return executor.RunProjectTests(c.Context)
			})
		}
	}
	if err != nil {
		r.MarkUnreviewed("the review stopped early")
	} else if needsModel {
		err = e.runModelReview(c.Context, r, view, options, e.term.CanPrompt())
	}
	return err
}

func (e *env) requireRepository() (*gitops.Repo, error) {
	repo, err := e.OpenRepo()
	if err == nil && !repo.IsRepository() {
		err = app.NewUsageError("%s is not in a git repository; go to one, or run git init", repo.Root)
	}
	return repo, err
}

// parseReviewTarget parses "[RANGE] [--] [PATH...]" as git does: without "--", a
// first argument that is not a revision is a path if it exists.
func parseReviewTarget(repo *gitops.Repo, args []string, staged bool) (target review.Target, err error) {
	separatorIndex := slices.Index(args, "--")
	if separatorIndex > 1 {
		return target, app.NewUsageError("name one range, such as %s..%s, and put paths after --", args[0], args[1])
	}
	hasRange := len(args) > 0 && separatorIndex != 0
	if hasRange {
		target, err = review.ResolveRangeTarget(repo, args[0])
		if _, statErr := os.Lstat(args[0]); err != nil && statErr == nil && separatorIndex < 0 {
			hasRange, err = false, nil
		} else if err != nil {
			return target, app.NewUsageError("%v", err)
		} else {
			args = args[1:]
		}
	}
	var paths []string
	for _, path := range args {
		if _, statErr := os.Lstat(path); statErr != nil && separatorIndex < 0 {
			return target, app.NewUsageError("there is no path %q; name one range, such as main..topic, and put paths after --", path)
		}
		if path != "--" {
			paths = append(paths, rebasePathspec(repo.Prefix, path))
		}
	}
	switch {
	case staged && hasRange:
		return target, app.NewUsageError("--staged takes no range; give one or the other")
	case staged:
		target = review.NewStagedTarget(repo)
	case !hasRange:
		target, err = review.ResolveDefaultTarget(repo, paths)
	}
	target.Paths = paths
	return target, err
}

// rebasePathspec converts path from relative to the working directory (prefix) to
// relative to the root, where git runs. It preserves pathspec magic such as ":!".
func rebasePathspec(prefix, path string) string {
	magic := ""
	if strings.HasPrefix(path, ":(") {
		magic = path[:strings.IndexByte(path, ')')+1]
	} else if strings.HasPrefix(path, ":") {
		magic = path[:len(path)-len(strings.TrimLeft(path, ":/!^"))]
	}
	if filepath.IsAbs(path) || strings.Contains(magic, "/") || strings.Contains(magic, "top") {
		return path
	}
	return magic + prefix + path[len(magic):]
}

// runModelReview runs the model's review, displaying progress and each finding as it arrives.
func (e *env) runModelReview(ctx context.Context, r *review.Review, view reviewView, options review.ModelOptions, canPrompt bool) error {
	model, err := e.OpenModelAndWarnIfRemote(ctx, canPrompt)
	if err != nil {
		r.MarkUnreviewed("there is no model to ask")
		return err
	}
	progress := e.term.StartProgress("asking " + model.Name)
	defer progress.Stop()
	if options.Executor != nil {
		options.Executor.OnProgress = progress.SetLabel
	}
	options.OnFinding, options.OnPart = view.printFinding, func(number, total int, path string) {
		progress.SetLabel(fmt.Sprintf("%s reads part %d of %d: %s", model.Name, number, total, view.formatLocation(path, 0)))
	}
	err = r.RunModel(ctx, model, options)
	if errors.Is(err, review.ErrInvalidReply) {
		return &llm.Error{Message: fmt.Sprintf("%v; run it again to retry those parts, or use another model", err)}
	}
	return err
}

// printReport prints report as JSON or SARIF. Text findings have already been streamed.
func (e *env) printReport(report review.Report, format string) error {
	switch format {
	case "json":
		return e.newJSONEncoder("  ").Encode(report)
	case "sarif":
		return e.newJSONEncoder("  ").Encode(report.BuildSARIF())
	}
	return nil
}
