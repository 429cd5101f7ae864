package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
	"miniclaude/tools/sandbox"
	"miniclaude/tools/shell"
	"miniclaude/tools/textedit"
)

const maxCommandBytes = 100 << 10 // Linux limits one argument to 128 KB

// nonInteractiveEnv disables pagers, editors, prompts and colour in subprocesses.
var nonInteractiveEnv = []string{
	"PAGER=cat", "GIT_PAGER=cat", "EDITOR=false", "VISUAL=false", "GIT_EDITOR=false",
	"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=false", "SSH_ASKPASS_REQUIRE=never", "GIT_OPTIONAL_LOCKS=0",
	"TERM=dumb", "NO_COLOR=1", "CDPATH=",
	// Python reuses bytecode if the source size and mtime in seconds match, as after a quick edit.
	"PYTHONDONTWRITEBYTECODE=1",
	"PYTHONUNBUFFERED=1", // output to a pipe would otherwise arrive late and out of order
}

type commandArguments struct{ Command string }

func (w *Workspace) planRunCommand(_ context.Context, arguments commandArguments) (Action, error) {
	command := strings.TrimSpace(arguments.Command)
	switch {
	case command == "" || strings.ContainsRune(command, 0):
		return Action{}, errors.New("command is empty or invalid; pass a shell command, such as ls")
	case len(command) > maxCommandBytes:
		return Action{}, fmt.Errorf("the command is over the limit of %d KB; put long text in a file with write_file", maxCommandBytes>>10)
	}
	return w.PlanCommand(command), nil
}

// PlanCommand returns the Action that runs a shell command at the work tree root.
// If the sandbox is enabled but unsupported, the Action always requires manual approval.
func (w *Workspace) PlanCommand(command string) Action {
	analysis := shell.Analyzer{Repo: w.repo, Resolver: w, Allowlist: w.options.Allowlist}.AnalyzeCommand(command)
	job := shellJob{workspace: w, command: command, analysis: analysis, isSandboxed: w.options.Sandbox}
	request := &ApprovalRequest{Title: "Run this command?", Detail: command}
	switch {
	case job.isSandboxed && w.CheckSandboxSupport() != nil:
		job.isSandboxed = false
		request.Title = "Run this command without a sandbox?"
		request.ManualApprovalReason = fmt.Sprintf("commands cannot be sandboxed here: %v; to run them without a sandbox, use `git config mc.sandbox off`", w.CheckSandboxSupport())
	case analysis.MayPrintCredentials:
		request.Title = "Run this command? It could print credentials."
	case analysis.IsReadOnly:
		request = nil
	case !w.repo.IsRepository():
		request.Title += " " + NoUndoWarning
	case analysis.IsAllowed:
		request = nil
	default:
		request.AddToAllowlist = func() error {
			entry := shell.FormatExactAllowlistEntry(command)
			w.options.Allowlist = append(slices.Clip(w.options.Allowlist), entry)
			return w.repo.AddConfig("mc.allow", entry)
		}
	}
	return job.newAction(request)
}

// shellJob is an analyzed command, ready to run.
type shellJob struct {
	workspace   *Workspace
	command     string
	analysis    shell.CommandAnalysis
	isSandboxed bool
}

func (j shellJob) newAction(request *ApprovalRequest) Action {
	return Action{Target: j.command, ApprovalRequest: request, ModifiesWorkTree: !j.analysis.IsReadOnly, Run: func(ctx context.Context) (result Result) {
		isPrivate := j.analysis.MayPrintCredentials || j.workspace.hasPrivatePath(j.analysis.Files...)
		if !j.analysis.IsReadOnly {
			j.workspace.TrackModelChanges(func() { result = j.runCommand(ctx, isPrivate) })
		} else {
			result = j.runCommand(ctx, isPrivate)
		}
		result.IsPrivate = isPrivate
		return result
	}}
}

func (j shellJob) runCommand(ctx context.Context, isPrivate bool) Result {
	argv := subprocess.BuildShellArgv(j.command)
	cmd := exec.Command(argv[0], argv[1:]...)
	options, _ := ctx.Value(commandOptionsKey{}).(CommandOptions)
	if j.isSandboxed {
		policy := j.buildSandboxPolicy()
		policy.ReadOnly = append(policy.ReadOnly, options.ReadOnlyPaths...)
		if !j.analysis.IsReadOnly {
			defer j.workspace.reserveMissingPaths(policy)()
		}
		var err error
		if cmd, err = sandbox.NewCommand(policy, argv); err != nil {
			return newFailedResult(err)
		}
	}
	cmd.Dir, cmd.Env = j.workspace.repo.Root, append(append(gitops.GetSubprocessEnv(), nonInteractiveEnv...), "PWD="+j.workspace.repo.Root)
	if j.analysis.IsReadOnly { // it runs without approval, so a partial clone must not fetch
		cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	}
	writer := &terminalWriter{onOutput: options.OnOutput, isPrivate: isPrivate}
	cmd.Env, cmd.Stdout = append(cmd.Env, options.Env...), writer
	_, err := subprocess.Run(ctx, cmd, j.workspace.options.CommandTimeout)
	output := writer.finishOutput()
	text := strings.TrimRight(textedit.TruncateMiddle(output, j.workspace.GetMaxResultBytes()), "\n")
	if err == nil {
		return Result{Text: cmp.Or(text, "[done, no output]")}
	}
	status := err.Error()
	if errors.Is(err, subprocess.ErrTimeout) {
		status += "; run something shorter that ends by itself, or have the user raise mc.commandTimeout"
	}
	result := Result{Failed: true}
	if j.isSandboxed && ctx.Err() == nil && sandbox.HasDenialMessage(output) {
		status += "; commands have no network, and cannot write to .git or outside the work tree"
		j.isSandboxed = false
		retry := j.newAction(&ApprovalRequest{
			Title:                "The sandbox may have made this fail. Run it once with the network and all your files?",
			Detail:               j.command,
			ManualApprovalReason: "--yes never disables the sandbox; approve on a terminal, or use `git config mc.sandbox off`",
		})
		result.UnsandboxedRetry = &retry
	}
	result.Text = strings.TrimLeft(text+"\n["+status+"]", "\n")
	return result
}

func (j shellJob) buildSandboxPolicy() sandbox.Policy {
	repo := j.workspace.repo
	if j.analysis.IsReadOnly {
		return sandbox.Policy{ReadOnly: []string{repo.Root}}
	}
	readOnly := append([]string{filepath.Join(repo.Root, ".git"), repo.GitDir, repo.CommonDir}, j.workspace.getHookAndConfigPaths()...)
	for _, submodule := range j.workspace.getSubmodules() {
		readOnly = append(readOnly, filepath.Join(j.workspace.GetAbsolutePath(submodule), ".git"))
	}
	return sandbox.Policy{Writable: []string{repo.Root}, ReadOnly: readOnly}
}
