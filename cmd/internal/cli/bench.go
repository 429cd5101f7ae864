package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"miniclaude/agent/llm"
	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/bench"
)

func newBenchCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name:      "bench",
		Usage:     "measure how many tasks a model solves",
		ArgsUsage: "[-- COMMAND...]",
		Description: "Each task runs in a temporary repository and is scored by checks that are hidden from the agent.\n" +
			"With --repo, the tasks are generated from that repository, which is not changed: mutations,\n" +
			"past commits, removed function bodies and removed test files. Its tests must pass.\n" +
			"An interrupted run resumes. With a COMMAND, that agent is measured instead;\n" +
			"{prompt}, {model}, {endpoint} and, with --repo, {check} in its arguments are substituted.",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "suite", Value: "tasks", Usage: "run the suite `NAME`: tasks, tools (tool calling) or review"},
			&cli.StringFlag{Name: "repo", Usage: "generate the tasks from the repository at `PATH`"},
			&cli.StringSliceFlag{Name: "kind", Usage: "with --repo, only tasks of `KIND`: mutation, commit, body or tests"},
			&cli.UintFlag{Name: "count", Value: 5, Usage: "with --repo, `N` tasks of each kind"},
			&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "with --repo, choose the tasks with the seed `N`"},
			&cli.StringFlag{Name: "check", Usage: "with --repo, run its tests with `COMMAND`"},
			&cli.StringFlag{Name: "export", Usage: "with --repo, write the tasks to `DIRECTORY` and run no agent"},
			&cli.StringFlag{Name: "half", Usage: "run only one `HALF`: open or frozen"},
			&cli.StringSliceFlag{Name: "task", Usage: "run only the tasks with `TEXT` in their name"},
			&cli.BoolFlag{Name: "list", Usage: "list the tasks; with --out, those that have no result there"},
			&cli.DurationFlag{Name: "time-limit", Value: 5 * time.Minute, Usage: "stop the agent after `TIME` on one task"},
			&cli.DurationFlag{Name: "warm-up", Value: 10 * time.Minute, Usage: "allow `TIME` for an unscored first run; 0 for none"},
			&cli.UintFlag{Name: "stop-after", Usage: "run only `N` more tasks", DefaultText: "all"},
			&cli.StringFlag{Name: "out", Usage: "write results and transcripts to `DIRECTORY`, not in the cache"},
			&cli.BoolFlag{Name: "fresh", Usage: "start again, replacing earlier results"},
			&cli.StringFlag{Name: "build", Usage: "measure the git-mc executable at `PATH`, not this one"},
			&cli.StringSliceFlag{Name: "agent-flag", Usage: "pass `FLAG` to git mc, such as --agent-flag=--attempts=3"},
			&cli.StringSliceFlag{Name: "set", Usage: "set `KEY=VALUE` in each task's git config"},
			&cli.BoolFlag{Name: "compare-protocols", Usage: "run with both tool calling protocols, and store the better one for the model"},
			&cli.BoolFlag{Name: "no-baseline", Usage: "in the review suite, skip the plain-prompt baseline"},
			&cli.BoolFlag{Name: "json", Usage: "print the results as JSON"},
		}, e.newModelFlags()...),
		Action: e.runBench,
	}}
}

func (e *env) runBench(c *cli.Context) error {
	if err := cmp.Or(validateBenchFlags(c), validateRepositoryFlags(c)); err != nil {
		return err
	}
	sets := []string{bench.SetOpen, bench.SetFrozen}
	switch {
	case c.String("suite") == "review":
		return e.runReviewBench(c)
	case c.IsSet("repo"):
		return e.runRepositoryBench(c)
	case c.String("suite") == "tools":
		sets = []string{bench.SetTools}
	case c.IsSet("half"):
		sets = []string{c.String("half")}
	}
	tasks, err := bench.LoadTasks(sets, c.StringSlice("task"))
	if err != nil {
		return err
	}
	if len(tasks) == 0 {
		return app.NewUsageError("no task has %q in its name; see git mc bench --list", strings.Join(c.StringSlice("task"), `" or "`))
	}
	if c.Bool("list") && !c.IsSet("out") {
		e.printTaskNames(tasks)
		return nil
	}
	tasks, skipped := e.filterRunnableTasks(tasks)
	if len(tasks) == 0 {
		return errors.New("no task can run; install a toolchain that is named above")
	}
	if c.Bool("compare-protocols") {
		return e.compareProtocols(c, tasks)
	}
	run, err := e.startBench(c, c.String("out"))
	if err != nil {
		return err
	}
	defer run.Close()
	if c.Bool("list") {
		e.printTaskNames(listRemainingTasks(run, tasks))
		return nil
	}
	if err := e.runBenchTasks(c, run, tasks); err != nil {
		return err
	}
	report := run.BuildReport(bench.ListTaskNames(tasks))
	report.Skipped = skipped
	return e.printBenchReport(c, run, report)
}

func listRemainingTasks(run *bench.Run, tasks []bench.Task) []bench.Task {
	return slices.DeleteFunc(slices.Clone(tasks), func(task bench.Task) bool { return run.HasResult(task.Name) })
}

func (e *env) printBenchReport(c *cli.Context, run *bench.Run, report bench.Report) (err error) {
	if c.Bool("json") {
		_, err = fmt.Fprint(e.term.Out, report.FormatJSON())
	} else {
		e.term.PrintResult(e.term.FormatTable(report.BuildTable()))
	}
	e.term.PrintNotice("results and transcripts are in " + run.Directory)
	return err
}

func validateBenchFlags(c *cli.Context) error {
	suite, command := c.String("suite"), c.Args().Tail()
	inapplicableFlags := map[string][]string{
		"tasks":  {"no-baseline"},
		"tools":  {"no-baseline", "half", "repo"},
		"review": {"time-limit", "warm-up", "agent-flag", "set", "compare-protocols", "build", "kind", "export", "seed"},
	}[suite]
	switch {
	case inapplicableFlags == nil:
		return app.NewUsageError("there is no suite %q; use tasks, tools or review", suite)
	case slices.ContainsFunc(inapplicableFlags, c.IsSet):
		return app.NewUsageError("--%s does not apply to the %s suite; omit it", inapplicableFlags[slices.IndexFunc(inapplicableFlags, c.IsSet)], suite)
	case c.IsSet("half") && c.String("half") != bench.SetOpen && c.String("half") != bench.SetFrozen:
		return app.NewUsageError("there is no half %q; use open or frozen", c.String("half"))
	case c.Duration("time-limit") <= 0:
		return app.NewUsageError("--time-limit must be above zero, such as 150s")
	case slices.ContainsFunc(c.StringSlice("set"), func(s string) bool { return !strings.Contains(s, "=") }):
		return app.NewUsageError("--set takes KEY=VALUE, such as mc.toolCalling=constrained")
	case suite == "review" && len(c.StringSlice("task")) > 1:
		return app.NewUsageError("the review suite takes one --task; run it once for each")
	case c.Bool("compare-protocols") && (c.Bool("list") || c.Args().Present()):
		return app.NewUsageError("--compare-protocols runs this agent; omit --list and the command after --")
	case !c.Args().Present():
		return nil
	case c.Args().First() != "--":
		return app.NewUsageError("unexpected %q; choose tasks with --task, and put another agent's command after --", c.Args().First())
	case suite != "tasks" || c.IsSet("agent-flag") || c.IsSet("build"):
		return app.NewUsageError("another agent runs only the tasks suite, and takes its flags after --")
	case !strings.Contains(strings.Join(command, " "), "{prompt}"):
		return app.NewUsageError("the agent's command has no {prompt}; write it like: git mc bench -- aider --message {prompt}")
	}
	return nil
}

func (e *env) printTaskNames(tasks []bench.Task) {
	for _, task := range tasks {
		e.term.PrintResult(task.Name)
	}
}

func (e *env) filterRunnableTasks(all []bench.Task) (tasks []bench.Task, skipped []string) {
	warnedPrograms := map[string]bool{}
	for _, task := range all {
		program := task.FindMissingProgram()
		if program == "" {
			tasks = append(tasks, task)
			continue
		}
		if skipped = append(skipped, task.Name); !warnedPrograms[program] {
			warnedPrograms[program] = true
			e.term.PrintWarning(fmt.Sprintf("skipping the %s tasks: %s is not installed", task.Language, program))
		}
	}
	return tasks, skipped
}

// runBenchTasks runs the tasks that have no result in run.
func (e *env) runBenchTasks(c *cli.Context, run *bench.Run, tasks []bench.Task) error {
	remaining, total := listRemainingTasks(run, tasks), len(tasks)
	if len(remaining) < total {
		e.term.PrintNotice(fmt.Sprintf("%d of %d tasks have results already; --fresh starts again", total-len(remaining), total))
	}
	if len(remaining) == 0 {
		return nil
	}
	completedCount := total - len(remaining)
	if c.IsSet("stop-after") {
		remaining = remaining[:min(uint(len(remaining)), c.Uint("stop-after"))]
	}
	progress := e.term.StartProgress("warming up")
	defer progress.Stop()
	if timeout := c.Duration("warm-up"); timeout > 0 {
		if err := run.WarmUpAgent(c.Context, timeout); err != nil {
			return convertBenchError(err)
		}
	}
	for i, task := range remaining {
		count := fmt.Sprintf("[%d/%d] ", completedCount+i+1, total)
		progress.SetLabel(count + task.Name)
		result, err := run.RunTask(c.Context, task)
		if err != nil {
			return convertBenchError(err)
		}
		e.term.PrintNotice(count + result.String())
	}
	return nil
}

// convertBenchError maps the exit code of a git mc subprocess to the corresponding error type.
func convertBenchError(err error) error {
	switch stopped, _ := errors.AsType[*bench.StartupError](err); {
	case stopped != nil && stopped.ExitCode == 2:
		return app.NewUsageError("%v", err)
	case stopped != nil && stopped.ExitCode == 3:
		return &llm.Error{Cause: llm.CauseOther, Message: err.Error()}
	}
	return err
}
