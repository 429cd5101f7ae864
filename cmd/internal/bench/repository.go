package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"miniclaude/cmd/internal/bench/repotasks"
)

// GetRunDirectory returns the subdirectory of suite.Directory for the results of settings.
func GetRunDirectory(suite *repotasks.Suite, settings Settings) string {
	return filepath.Join(suite.Directory, filepath.Base(settings.Agent.Command[0])+"-"+settings.computeHash())
}

// RunRepositoryTask runs the agent on task of suite, grades the state at exit or timeout, and saves the result.
func (r *Run) RunRepositoryTask(ctx context.Context, suite *repotasks.Suite, task *repotasks.Task) (Result, error) {
	directory, err := r.resetScratchDirectory()
	if err != nil {
		return Result{}, err
	}
	submitted, err := suite.StartSubmission(ctx, task, directory)
	if err == nil {
		err = r.configureRepository(submitted.Repo, "mc.check="+suite.Identity.CheckCommand)
	}
	if err != nil {
		return Result{}, fmt.Errorf("preparing %s: %w", task.Name, err)
	}
	defer submitted.Repo.Close()
	agent := r.report.Settings.Agent
	agent.Env = slices.Concat(agent.Env, submitted.Env)
	prefix := r.getTranscriptPrefix(task.Name)
	process, err := agent.runProcess(ctx, directory, task.Prompt, prefix, r.report.Settings.getTimeout())
	if err != nil {
		return Result{}, err
	}
	result := process.newResult(task.Name)
	if agent.EmitsEvents {
		result.Counts, _ = parseEvents(process.stdout)
	}
	grade, err := suite.GradeSubmission(ctx, task, submitted)
	if err != nil {
		return Result{}, err
	}
	result.Language, result.Kind, result.Grade = task.Language, string(task.Kind), &grade
	if err := errors.Join(
		os.WriteFile(prefix+".diff", []byte(grade.Diff), 0o644),
		os.WriteFile(prefix+".task", []byte(task.Description+"\n\n"+task.Prompt+"\n"), 0o644),
	); err != nil {
		return Result{}, err
	}
	return r.recordResult(result, grade.Reason)
}

// buildRepositoryTable has a row for each kind, and one for all the kinds that are repairs.
func (r Report) buildRepositoryTable() (header []string, rows [][]string) {
	header = []string{"tasks", "tests pass", "correct", "identical", "wrong patches", "lines gained", "timed out", "seconds", "per correct"}
	if r.Settings.Agent.EmitsEvents {
		header = append(header, "tokens per correct")
	}
	addRow := func(name string, kinds ...repotasks.Kind) {
		results := slices.DeleteFunc(slices.Clone(r.Results), func(result Result) bool { return !slices.Contains(kinds, repotasks.Kind(result.Kind)) })
		if len(results) > 0 {
			rows = append(rows, buildRepositoryRow(name, results)[:len(header)])
		}
	}
	repairKinds := []repotasks.Kind{repotasks.KindMutation, repotasks.KindCommit, repotasks.KindBody}
	for _, kind := range repairKinds {
		addRow(string(kind), kind)
	}
	if len(rows) > 1 {
		addRow("all fixes", repairKinds...)
	}
	addRow(string(repotasks.KindTests), repotasks.KindTests)
	return header, rows
}

func buildRepositoryRow(name string, results []Result) []string {
	countResults := func(matches func(Result) bool) int {
		return len(results) - len(slices.DeleteFunc(slices.Clone(results), matches))
	}
	formatRatio := func(count, total int) string { return fmt.Sprintf("%d/%d", count, total) }
	correctCount, seconds := Report{Results: results}.SumResults()
	var tokenCount, gainedCount, lostCount int
	for _, result := range results {
		tokenCount += result.PromptTokens + result.ReplyTokens
		gainedCount, lostCount = gainedCount+result.Grade.GainedLineCount, lostCount+result.Grade.LostLineCount
	}
	identical, linesGained := strconv.Itoa(countResults(func(r Result) bool { return r.Grade.IsIdentical })), "-"
	if lostCount > 0 {
		identical, linesGained = "-", formatRatio(gainedCount, lostCount)
	}
	return []string{
		name, formatRatio(countResults(func(r Result) bool { return r.Grade.TestsPass }), len(results)), formatRatio(correctCount, len(results)), identical,
		formatRatio(countResults(func(r Result) bool { return r.Grade.Verdict == repotasks.VerdictWrong }),
			countResults(func(r Result) bool { return r.Grade.Verdict != repotasks.VerdictNoPatch })),
		linesGained, strconv.Itoa(countResults(func(r Result) bool { return r.TimedOut })), fmt.Sprintf("%.0f", seconds),
		formatQuotient(seconds, correctCount), formatQuotient(float64(tokenCount), correctCount),
	}
}
