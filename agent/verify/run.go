package verify

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/lazyregexp"
	"miniclaude/tools"
	"miniclaude/tools/textedit"
)

const (
	maxJUnitBytes       = 64 << 20
	maxOutputEventBytes = 8 << 10
	// unfinishedCheckName is the Name of the suite error for a command that timed out or was killed.
	unfinishedCheckName = "the check did not finish"
)

// NewOutputEvent returns the event that streams chunk, and false if there is nothing to show.
func NewOutputEvent(chunk tools.OutputChunk) (event.Event, bool) {
	text := textedit.TruncateMiddle(chunk.Lines, maxOutputEventBytes)
	if chunk.PartialLine != "" {
		text += chunk.PartialLine + "\r"
	}
	return event.Event{Kind: event.KindOutputDelta, Text: text}, text != "" && !chunk.IsPrivate
}

// checkRun is one execution of the check command.
type checkRun struct {
	*Report
	result       tools.Result
	duration     time.Duration
	writtenPaths []string // by the check, or by the user in the meantime
	hasJUnitFile bool     // among writtenPaths
}

// runAction executes action in the work tree as it is, without a checkpoint. label describes the run to the user.
func (v *Verifier) runAction(ctx context.Context, action tools.Action, label string) (run *checkRun, err error) {
	backupErr := v.runWithBackups(func() { run, err = v.executeAction(ctx, action, execution{label: label, scansFiles: true}) })
	return run, cmp.Or(backupErr, err, ctx.Err())
}

// execution configures executeAction.
type execution struct {
	label         string   // describes the run to the user; if it is "", no event is emitted
	env           []string // additional NAME=value pairs
	scansFiles    bool     // list the written files, and read the JUnit XML among them
	readOnlyPaths []string
}

// executeAction runs action without backups, and parses its output.
func (v *Verifier) executeAction(ctx context.Context, action tools.Action, e execution) (*checkRun, error) {
	directory, err := os.MkdirTemp("", "miniclaude-check-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	pytestReport := filepath.Join(directory, "pytest.xml")
	var parser outputParser
	options := tools.CommandOptions{
		ReadOnlyPaths: e.readOnlyPaths,
		// The environment reaches pytest through make, uv and Poetry too.
		Env: append(e.env, "PYTEST_ADDOPTS=--tb=short --continue-on-collection-errors --junitxml="+strconv.Quote(filepath.ToSlash(pytestReport))+" "+os.Getenv("PYTEST_ADDOPTS")),
		OnOutput: func(chunk tools.OutputChunk) {
			if chunk.Lines = parser.addLines(chunk.Lines); parser.goEvents.hasEvents || strings.HasPrefix(chunk.PartialLine, "{") {
				chunk.PartialLine = ""
			}
			if outputEvent, isVisible := NewOutputEvent(chunk); isVisible && e.label != "" {
				v.EmitEvent(outputEvent)
			}
		},
	}
	if e.label != "" {
		v.EmitEvent(event.Event{Kind: event.KindRequestSent, Text: e.label})
	}
	var scan gitops.FileScan
	if e.scansFiles {
		scan = v.Repo.ScanFiles()
	}
	startTime := time.Now()
	run := &checkRun{result: action.Run(tools.WithCommandOptions(ctx, options))}
	if run.duration = time.Since(startTime); e.scansFiles {
		run.writtenPaths = scan.ListChanges(v.Repo.ScanFiles())
	}

	var junitTests []TestResult
	for _, name := range run.writtenPaths {
		if strings.HasSuffix(name, ".xml") {
			junitTests = append(junitTests, readJUnitFile(v.Repo.GetAbsolutePath(name))...)
		}
	}
	run.hasJUnitFile = len(junitTests) > 0
	run.Report = parser.buildReport(append(junitTests, readJUnitFile(pytestReport)...))
	run.Output = junitNoticePattern().ReplaceAllString(run.Output, "")
	if run.Failed = run.result.Failed; run.Failed {
		status := run.result.Text[strings.LastIndexByte(run.result.Text, '\n')+1:]
		if run.Output += status; !strings.HasPrefix(status, "[exit status") {
			run.Tests = append(run.Tests, TestResult{Name: unfinishedCheckName, Outcome: Failed, IsSuiteError: true,
				Output: textedit.TruncateMiddle(run.Output, maxFailureBytes), message: status})
		}
	}
	return run, nil
}

var junitNoticePattern = lazyregexp.Compile(`(?m)^-+ generated xml file: .*\n`)

func readJUnitFile(absolutePath string) []TestResult {
	if info, err := os.Lstat(absolutePath); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(absolutePath)
	if err != nil {
		return nil
	}
	defer file.Close()
	return parseJUnit(io.LimitReader(file, maxJUnitBytes))
}

// approveCheck obtains approval for command, and makes it the conversation's check.
func (v *Verifier) approveCheck(ctx context.Context, command string) error {
	approval := tools.Approval{IsApproved: true}
	switch request := v.Workspace.PlanCommand(command).ApprovalRequest; {
	case request == nil:
	case request.ManualApprovalReason != "" || !v.Repo.IsRepository():
		approval = v.RequestApproval(*request)
	case v.Check.Command == "":
		approval = v.Check.RequestApproval(command, tools.ApprovalRequest{Title: "Check changes in this repository with this command?", Detail: command})
	}
	if !approval.IsApproved {
		return cmp.Or(ctx.Err(), ErrDeclined)
	}
	v.Check.Command = command
	return nil
}

// startCheck obtains approval for command and runs it. It returns the action, for further runs under the same approval.
func (v *Verifier) startCheck(ctx context.Context, command string) (tools.Action, *checkRun, error) {
	if err := v.approveCheck(ctx, command); err != nil {
		return tools.Action{}, nil, err
	}
	instrumented, _ := instrumentCommand(command)
	action := v.Workspace.PlanCommand(instrumented)
	run, err := v.runAction(ctx, action, "checking: "+command)
	if err == nil && run.result.UnsandboxedRetry != nil && v.RequestApproval(*run.result.UnsandboxedRetry.ApprovalRequest).IsApproved {
		action = *run.result.UnsandboxedRetry
		run, err = v.runAction(ctx, action, "checking: "+command)
	}
	if err == nil {
		v.reportWrittenPaths(run.writtenPaths)
	}
	return action, run, err
}

// reportWrittenPaths names the files that changed during the check and that git status shows.
func (v *Verifier) reportWrittenPaths(paths []string) {
	if len(paths) == 0 || !v.Repo.IsRepository() {
		return
	}
	status, _ := v.Repo.ReadStatus(false) // without it there is only no notice
	uncommitted := slices.DeleteFunc(slices.Concat(status.Changed, status.Untracked), func(name string) bool {
		_, isWritten := slices.BinarySearch(paths, name)
		return !isWritten
	})
	if len(uncommitted) > 0 {
		v.emitNotice("changed while the check ran, and left uncommitted: " + formatList(uncommitted))
	}
}

// buildCheckEvent returns the event for run, with details under the command.
func (v *Verifier) buildCheckEvent(run *checkRun, details string) event.Event {
	text := strings.TrimSpace(v.Check.Command + "\n" + v.compactText(details))
	return event.Event{Kind: event.KindCheck, Text: text, Failed: run.Failed, Private: run.result.IsPrivate, DurationMillis: run.duration.Milliseconds()}
}

// compactText makes the paths in text relative and limits its size.
func (v *Verifier) compactText(text string) string {
	return textedit.TruncateMiddle(strings.TrimSpace(strings.ReplaceAll(text, v.Repo.Root+"/", "")), v.Workspace.GetMaxResultBytes())
}

// FormatResult returns the failed tests of r or, if it has none, its output.
func (r *Report) FormatResult() string { return cmp.Or(formatFailures(r.ListFailures()), r.Output) }

// runWithBackups calls run, after backing up the uncommitted and ignored files that a test could overwrite.
func (v *Verifier) runWithBackups(run func()) (err error) {
	var notices []string
	if v.Turn == nil {
		notices, err = session.RunWithBackups(v.Repo, run)
	} else {
		notices, err = v.Turn.RunWithBackups(run)
	}
	for _, notice := range notices {
		v.emitNotice(notice)
	}
	return err
}
