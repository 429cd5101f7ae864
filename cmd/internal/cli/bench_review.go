package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/bench/repotasks"
	"miniclaude/cmd/internal/bench/reviews"
)

func (e *env) runReviewBench(c *cli.Context) error {
	options := reviews.Options{Set: c.String("half"), NameFilter: strings.Join(c.StringSlice("task"), ""), Count: int(min(c.Uint("count"), 1<<20))}
	runOptions := reviews.RunOptions{
		Directory: c.String("out"), IsFresh: c.Bool("fresh"), MaxCount: -1, NoBaseline: c.Bool("no-baseline"),
		OnResult: func(result reviews.Result) { e.term.PrintNotice(result.String()) },
	}
	if c.IsSet("stop-after") {
		runOptions.MaxCount = int(min(c.Uint("stop-after"), 1<<20))
	}
	if c.IsSet("repo") {
		config, err := e.LoadConfig()
		if err != nil {
			return err
		}
		isSandboxed, err := resolveCheckSandbox(config, true)
		if err != nil {
			return err
		}
		tasks, err := repotasks.OpenSuite(c.Context, repotasks.Options{Path: c.String("repo"), CheckCommand: c.String("check"), Directory: c.String("out"), IsSandboxed: isSandboxed})
		if err != nil {
			return err
		}
		defer tasks.Close()
		options.Verifier, runOptions.Directory = tasks.Verifier, tasks.Directory
	}
	suite, err := reviews.OpenSuite(c.Context, options)
	if err != nil {
		return err
	}
	defer suite.Close()
	if c.Bool("list") {
		e.term.PrintResult(strings.Join(suite.ListNames(), "\n"))
		return nil
	}
	model, err := e.openBenchModel(c)
	if err != nil {
		return err
	}
	progress := e.term.StartProgress("reviewing")
	report, err := suite.Run(c.Context, model, runOptions)
	progress.Stop()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return e.newJSONEncoder("").Encode(report)
	}
	e.term.PrintResult(e.term.FormatTable(report.BuildTable()))
	if runOptions.Directory != "" {
		e.term.PrintNotice("results and replies are in " + runOptions.Directory)
	}
	return nil
}
