package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/bench"
	"miniclaude/cmd/internal/bench/repotasks"
	"miniclaude/cmd/internal/ui"
)

// repositoryBench is one invocation of bench --repo.
type repositoryBench struct {
	*env
	flags    *cli.Context
	suite    *repotasks.Suite
	kinds    []repotasks.Kind
	progress *ui.Progress
}

func validateRepositoryFlags(c *cli.Context) error {
	dependentFlags, inapplicableFlags := []string{"kind", "count", "seed", "check", "export"}, []string{"half", "compare-protocols"}
	unknownKindIndex := slices.IndexFunc(c.StringSlice("kind"), func(kind string) bool { return !slices.Contains(repotasks.Kinds, repotasks.Kind(kind)) })
	switch {
	case !c.IsSet("repo") && slices.ContainsFunc(dependentFlags, c.IsSet):
		return app.NewUsageError("--%s applies to the tasks of a repository; add --repo PATH", dependentFlags[slices.IndexFunc(dependentFlags, c.IsSet)])
	case !c.IsSet("repo") && strings.Contains(strings.Join(c.Args().Slice(), " "), "{check}"):
		return app.NewUsageError("{check} is the test command of a repository; add --repo PATH")
	case !c.IsSet("repo"):
		return nil
	case c.String("repo") == "":
		return app.NewUsageError("--repo takes the path of a git repository, such as .")
	case slices.ContainsFunc(inapplicableFlags, c.IsSet):
		return app.NewUsageError("--%s does not apply to --repo; omit it", inapplicableFlags[slices.IndexFunc(inapplicableFlags, c.IsSet)])
	case unknownKindIndex >= 0:
		return app.NewUsageError("there is no kind %q; use mutation, commit, body or tests", c.StringSlice("kind")[unknownKindIndex])
	case c.Uint("count") == 0:
		return app.NewUsageError("--count must be above zero")
	case c.IsSet("export") && (c.Bool("list") || c.Args().Present()):
		return app.NewUsageError("--export runs no agent; omit --list and the command after --")
	}
	return nil
}

func (e *env) runRepositoryBench(c *cli.Context) error {
	config, err := e.LoadConfig()
	if err != nil {
		return err
	}
	isSandboxed, err := resolveCheckSandbox(config, true)
	if err != nil {
		return err
	}
	b := &repositoryBench{env: e, flags: c, kinds: slices.DeleteFunc(slices.Clone(repotasks.Kinds), func(kind repotasks.Kind) bool {
		return c.IsSet("kind") && !slices.Contains(c.StringSlice("kind"), string(kind))
	})}
	b.suite, err = repotasks.OpenSuite(c.Context, repotasks.Options{
		Path: c.String("repo"), CheckCommand: c.String("check"), Seed: c.Uint64("seed"), Directory: c.String("out"), IsSandboxed: isSandboxed,
		OnProgress: func(label string) { b.progress.SetLabel(label) },
	})
	if err != nil {
		return err
	}
	defer b.suite.Close()
	if c.Bool("list") || c.IsSet("export") {
		return b.listTasks()
	}
	settings, err := e.buildBenchSettings(c, config)
	if err != nil {
		return err
	}
	settings.Repository, settings.Agent.CheckCommand = &b.suite.Identity, b.suite.Identity.CheckCommand
	run, err := bench.OpenRun(bench.GetRunDirectory(b.suite, settings), settings, nil, c.Bool("fresh"))
	if err != nil {
		return err
	}
	defer run.Close()
	names, err := b.runTasks(run)
	if err != nil {
		return convertBenchError(err)
	}
	return e.printBenchReport(c, run, run.BuildReport(names))
}

// visitTasks generates the selected tasks, alternating between kinds, and calls visit with each and
// its position, such as "[3/20] ". It stops after a visit that returns false.
func (b *repositoryBench) visitTasks(ctx context.Context, visit func(task *repotasks.Task, position string) (bool, error)) error {
	b.progress = b.term.StartProgress("generating tasks")
	defer b.progress.Stop()
	filters, countPerKind := b.flags.StringSlice("task"), int(min(b.flags.Uint("count"), 1<<20))
	kinds, total, position, hasMatch := b.kinds, countPerKind*len(b.kinds), 0, false
	for index := 0; index < countPerKind && len(kinds) > 0; index++ {
		for _, kind := range slices.Clone(kinds) {
			task, err := b.suite.GetTask(ctx, kind, index)
			if err != nil {
				return err
			}
			if task == nil {
				b.term.PrintWarning(fmt.Sprintf("found %d of %d %s tasks: %s", index, countPerKind, kind, kind.DescribeRequirement()))
				kinds, total = slices.DeleteFunc(slices.Clone(kinds), func(other repotasks.Kind) bool { return other == kind }), total-countPerKind+index
				continue
			}
			if position++; !bench.MatchesFilters(task.Name, filters) {
				continue
			}
			hasMatch = true
			if shouldContinue, err := visit(task, fmt.Sprintf("[%d/%d] ", position, total)); err != nil || !shouldContinue {
				return err
			}
		}
	}
	switch {
	case position == 0:
		return fmt.Errorf("no task could be made from %s; try another --kind, or another test command with --check", b.flags.String("repo"))
	case !hasMatch:
		return app.NewUsageError("no task has %q in its name; see --list, or raise --count", strings.Join(filters, `" or "`))
	}
	return nil
}

// listTasks prints the names of the tasks or, with --export, writes their repositories and prints the paths.
func (b *repositoryBench) listTasks() error {
	return b.visitTasks(b.flags.Context, func(task *repotasks.Task, _ string) (bool, error) {
		if !b.flags.IsSet("export") {
			b.term.PrintResult(task.Name)
			return true, nil
		}
		directory := filepath.Join(b.flags.String("export"), task.Name)
		if _, err := os.Lstat(directory); err == nil {
			return false, fmt.Errorf("%s exists; delete it, or specify another directory with --export", directory)
		}
		if err := b.suite.ExportTask(b.flags.Context, task, directory); err != nil {
			return false, err
		}
		b.term.PrintResult(directory)
		return true, nil
	})
}

// runTasks runs the tasks that have no result in run, and returns the names of those that have one afterwards.
func (b *repositoryBench) runTasks(run *bench.Run) (names []string, err error) {
	ctx, warmUpTimeout := b.flags.Context, b.flags.Duration("warm-up")
	var runCount, resumedCount uint
	hasReachedLimit := func() bool { return b.flags.IsSet("stop-after") && runCount >= b.flags.Uint("stop-after") }
	err = b.visitTasks(ctx, func(task *repotasks.Task, position string) (bool, error) {
		if names = append(names, task.Name); run.HasResult(task.Name) {
			resumedCount++
			return true, nil
		}
		if hasReachedLimit() {
			return false, nil
		}
		if runCount++; runCount == 1 && warmUpTimeout > 0 {
			b.progress.SetLabel("warming up")
			if err := run.WarmUpAgent(ctx, warmUpTimeout); err != nil {
				return false, err
			}
		}
		b.progress.SetLabel(position + task.Name)
		result, err := run.RunRepositoryTask(ctx, b.suite, task)
		if err == nil {
			b.term.PrintNotice(position + result.String())
		}
		return !hasReachedLimit(), err
	})
	if resumedCount > 0 {
		b.term.PrintNotice(fmt.Sprintf("%d of %d tasks had results already; --fresh starts again", resumedCount, len(names)))
	}
	return names, err
}
