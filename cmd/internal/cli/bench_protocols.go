package cli

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"miniclaude/agent"
	"miniclaude/cmd/internal/bench"
)

// protocolComparison is the JSON output of bench --compare-protocols.
type protocolComparison struct {
	Native      bench.Report `json:"native"`
	Constrained bench.Report `json:"constrained"`
	Stored      string       `json:"stored,omitempty"` // the better protocol; empty until every task has both results
}

// compareProtocols runs tasks under both tool calling protocols and stores the better one for the model.
func (e *env) compareProtocols(c *cli.Context, tasks []bench.Task) error {
	var comparison protocolComparison
	var header []string
	var rows [][]string
	for i, report := range []*bench.Report{&comparison.Native, &comparison.Constrained} {
		protocol, outputDirectory := []string{"native", "constrained"}[i], c.String("out")
		if outputDirectory != "" {
			outputDirectory = filepath.Join(outputDirectory, protocol)
		}
		e.term.PrintNotice("with the " + protocol + " protocol:")
		run, err := e.startBench(c, outputDirectory, "mc.toolCalling="+protocol)
		if err != nil {
			return err
		}
		err = e.runBenchTasks(c, run, tasks)
		*report = run.BuildReport(bench.ListTaskNames(tasks))
		if run.Close(); err != nil {
			return err
		}
		e.term.PrintNotice("results and transcripts are in " + run.Directory)
		var reportRows [][]string
		header, reportRows = report.BuildTable()
		rows = append(rows, append([]string{protocol}, reportRows[len(reportRows)-1][1:]...))
	}
	if len(comparison.Native.Results) < len(tasks) || len(comparison.Constrained.Results) < len(tasks) {
		e.term.PrintNotice("no protocol is stored until every task has both results; run the same command again")
	} else if err := e.storeBetterProtocol(c, &comparison); err != nil {
		return err
	}
	if c.Bool("json") {
		return e.newJSONEncoder("  ").Encode(comparison)
	}
	e.term.PrintResult(e.term.FormatTable(append([]string{"protocol"}, header[1:]...), rows))
	return nil
}

// storeBetterProtocol stores the protocol that solved more tasks or, if they are equal, took less time.
func (e *env) storeBetterProtocol(c *cli.Context, comparison *protocolComparison) error {
	nativeCount, nativeSeconds := comparison.Native.SumResults()
	constrainedCount, constrainedSeconds := comparison.Constrained.SumResults()
	if nativeCount+constrainedCount == 0 {
		e.term.PrintNotice("neither protocol solved a task, so none is stored")
		return nil
	}
	support := agent.SupportNative
	if comparison.Stored = "native"; cmp.Or(cmp.Compare(constrainedCount, nativeCount), cmp.Compare(nativeSeconds, constrainedSeconds)) > 0 {
		support, comparison.Stored = agent.SupportWeak, "constrained"
	}
	model, err := e.OpenModel(c.Context, false)
	if err != nil {
		return err
	}
	if err := agent.StoreToolCallSupport(model, support); err != nil {
		return fmt.Errorf("cannot store the protocol: %w; set it with: git config mc.toolCalling %s", err, comparison.Stored)
	}
	e.term.PrintNotice(fmt.Sprintf("stored the %s protocol for %s; it applies unless mc.toolCalling selects one", comparison.Stored, model.Name))
	return nil
}
