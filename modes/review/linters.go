package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	shell "mvdan.cc/sh/v3/syntax"

	"miniclaude/agent/verify"
	"miniclaude/gitops/secrets"
	"miniclaude/tools"
	"miniclaude/tools/filetype"
	"miniclaude/tools/textedit"
)

// A linter is a program that prints one diagnostic per line, with a path relative to its project.
type linter struct {
	name      string
	languages []string
	// configFiles maps the name of a file that makes a directory a project to text that it must contain.
	configFiles map[string]string
	// installDirectories are where a project installs the program. That copy is the repository's code.
	installDirectories []string
	program, arguments string
	executesCode       bool // such as build scripts and macros
	// usesOutermostProject is set if paths are relative to the root of a workspace.
	usesOutermostProject bool
	// compileError matches a diagnostic line after which the program omits other diagnostics.
	compileError string
	// setupError matches output that blames a dependency that is not installed.
	setupError string
}

func listLinters() []linter {
	return []linter{
		// With -trimpath, the build cache would replay diagnostics with the paths of an earlier checkout.
		{name: "go vet", languages: []string{"Go"}, configFiles: map[string]string{"go.mod": ""}, program: "go", arguments: "vet -trimpath=false",
			compileError: `^vet: `, setupError: `GOPROXY=off|missing go\.sum entry|no required module provides|requires go >=`},
		{name: "ruff", languages: []string{"Python"}, configFiles: map[string]string{"pyproject.toml": "[tool.ruff", "ruff.toml": "", ".ruff.toml": ""},
			installDirectories: []string{".venv/bin", "venv/bin"}, program: "ruff", arguments: "check --no-cache --no-fix --no-fix-only --force-exclude --output-format concise",
			compileError: `SyntaxError|invalid-syntax`},
		{name: "tsc", languages: []string{"TypeScript"}, configFiles: map[string]string{"tsconfig.json": ""}, installDirectories: []string{"node_modules/.bin"},
			program: "tsc", arguments: "--noEmit --pretty false", executesCode: true, compileError: `error TS\d+`, setupError: `error TS(?:2688|5083|6053)`},
		{name: "clippy", languages: []string{"Rust"}, configFiles: map[string]string{"Cargo.toml": ""}, program: "cargo-clippy",
			arguments: "clippy --offline --quiet --workspace --all-targets --message-format short", executesCode: true, usesOutermostProject: true, compileError: `: error`},
	}
}

// A lintJob is one linter in one project.
type lintJob struct {
	linter
	directory string
	paths     []string // the changed files of the project
}

// RunLinters adds a finding for each diagnostic that only the new version has. A linter that executes the repository's
// code needs the check's approval, which is requested only if mayRequestApproval is true. Without one, there is a warning.
func (x *Executor) RunLinters(ctx context.Context, mayRequestApproval bool) error {
	isCheckApproved := !slices.Contains([]string{"", "off"}, x.verifier.Check.Command)
	for _, job := range x.review.planLintJobs() {
		program, isInstalledInProject := job.findProgram(x.review.repo.GetAbsolutePath)
		if program == "" {
			continue
		}
		if job.program = program; (job.executesCode || isInstalledInProject) && (!isCheckApproved && !mayRequestApproval || !x.approveLinter(ctx, job)) {
			x.review.addWarning(job.name + " did not run, because it executes the repository's code; to approve that, pass --prove or --yes")
			continue
		}
		if err := x.runLintJob(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// approveLinter obtains the approval of the check or, if the project has none, of job's command.
func (x *Executor) approveLinter(ctx context.Context, job lintJob) bool {
	err := x.ApproveCheck(ctx)
	if errors.Is(err, verify.ErrNoCheck) {
		request := x.verifier.Workspace.PlanCommand(quoteShellWord(job.program) + " " + job.arguments).ApprovalRequest
		return request == nil || x.verifier.RequestApproval(*request).IsApproved
	}
	return err == nil
}

func quoteShellWord(text string) string {
	quoted, _ := shell.Quote(text, shell.LangBash) // it fails only on NUL, which no path has
	return quoted
}

// HasLinters reports whether a changed file belongs to a project that a supported linter checks.
func (r *Review) HasLinters() bool { return len(r.planLintJobs()) > 0 }

func (r *Review) addWarning(warning string) {
	if !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

func (r *Review) planLintJobs() (jobs []lintJob) {
	for _, l := range listLinters() {
		pathsByProject, projectsByDirectory := map[string][]string{}, map[string]string{}
		for _, f := range slices.Concat(r.files, r.removedFiles) {
			if !slices.Contains(l.languages, filetype.DetectLanguage(f.path)) || filetype.IsFixture(f.path) {
				continue
			}
			directory := path.Dir(f.path)
			if _, isKnown := projectsByDirectory[directory]; !isKnown {
				projectsByDirectory[directory] = l.findProject(directory, r.readNewText)
			}
			if project := projectsByDirectory[directory]; project != "" {
				pathsByProject[project] = append(pathsByProject[project], f.path)
			}
		}
		for _, directory := range slices.Sorted(maps.Keys(pathsByProject)) {
			jobs = append(jobs, lintJob{l, directory, pathsByProject[directory]})
		}
	}
	return jobs
}

// findProject returns directory or the ancestor that has the linter's configuration, or "".
func (l linter) findProject(directory string, readText func(string) string) (project string) {
	for ; ; directory = path.Dir(directory) {
		for name, marker := range l.configFiles {
			if text := readText(path.Join(directory, name)); text != "" && strings.Contains(text, marker) && (project == "" || strings.Contains(text, "[workspace]")) {
				project = directory
			}
		}
		if directory == "." || project != "" && !l.usesOutermostProject {
			return project
		}
	}
}

// findProgram returns the absolute path of the linter's executable, or "" if it is not installed.
func (j lintJob) findProgram(getAbsolutePath func(string) string) (program string, isInstalledInProject bool) {
	for directory := j.directory; ; directory = path.Dir(directory) {
		for _, installDirectory := range j.installDirectories {
			if program, err := exec.LookPath(getAbsolutePath(path.Join(directory, installDirectory, j.program))); err == nil {
				return program, true
			}
		}
		if directory == "." {
			program, _ = exec.LookPath(j.program)
			return program, false
		}
	}
}

func (x *Executor) runLintJob(ctx context.Context, job lintJob) error {
	var diagnostics [2][]diagnostic
	for _, s := range []side{newSide, oldSide} {
		output, hasFailed, err := x.runLinter(ctx, job, s)
		if err != nil {
			return err
		}
		diagnostics[s] = job.parseDiagnostics(output)
		if hasFailed && diagnostics[s] == nil || job.setupError != "" && regexp.MustCompile(job.setupError).MatchString(output) {
			cause, _, _ := strings.Cut(strings.TrimSpace(output), "\n")
			x.review.addWarning(fmt.Sprintf("%s could not check %s: %s", job.name, job.directory, textedit.TruncateLine(secrets.MaskText(cause), 200)))
			return nil
		}
		if diagnostics[newSide] == nil {
			return nil
		}
	}
	for _, d := range x.review.selectNewDiagnostics(diagnostics[oldSide], diagnostics[newSide]) {
		finding := Finding{Path: d.path, Line: d.line, Severity: Low, Message: job.name + ": " + d.message, Rule: RuleLint}
		if d.isCompileError {
			finding.Severity = High
		} else if job.name == "go vet" || strings.HasPrefix(d.message, "F82") { // ruff's undefined names
			finding.Severity = Medium
		}
		x.review.addSourceFinding(x.review.readNewText(d.path), finding)
	}
	return nil
}

// runLinter returns no output for a version that lacks the project or the changed files.
func (x *Executor) runLinter(ctx context.Context, job lintJob, s side) (output string, hasFailed bool, err error) {
	x.reportProgress("running "+job.name, s)
	checkout, err := x.openCheckout(ctx, s)
	if err != nil {
		return "", false, err
	}
	hasFile := func(filePath string) bool {
		_, err := os.Lstat(checkout.Repo.GetAbsolutePath(filePath))
		return err == nil
	}
	var operands []string
	for _, filePath := range job.paths {
		if f := x.review.findFile(filePath); f != nil && s == oldSide && f.oldPath != "" {
			filePath = f.oldPath
		}
		operand := filePath
		if job.name == "go vet" {
			operand = path.Dir(filePath)
			if entries, _ := os.ReadDir(checkout.Repo.GetAbsolutePath(operand)); !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return path.Ext(entry.Name()) == ".go" }) {
				continue
			}
		}
		if hasFile(operand) {
			operands = append(operands, quoteShellWord("./"+path.Clean(strings.TrimPrefix(operand+"/", job.directory+"/"))))
		}
	}
	if job.executesCode { // these check a whole project
		operands = []string{}
	}
	if operands == nil || !slices.ContainsFunc(slices.Collect(maps.Keys(job.configFiles)), func(name string) bool { return hasFile(path.Join(job.directory, name)) }) && job.name != "ruff" {
		return "", false, nil
	}
	command := fmt.Sprintf("cd %s && %s %s %s", quoteShellWord("./"+job.directory), quoteShellWord(job.program), job.arguments, strings.Join(slices.Compact(slices.Sorted(slices.Values(operands))), " "))
	var lines strings.Builder
	result := x.verifier.Workspace.ForCheckout(checkout.Repo).PlanCommand(command).Run(tools.WithCommandOptions(ctx, tools.CommandOptions{
		// No linter may download a module or a toolchain, even without a sandbox.
		Env:           append([]string{"GOPROXY=off", "GOTOOLCHAIN=local", "RUSTUP_AUTO_INSTALL=0"}, checkout.Env...),
		ReadOnlyPaths: checkout.ReadOnlyPaths,
		OnOutput:      func(chunk tools.OutputChunk) { lines.WriteString(chunk.Lines) },
	}))
	return x.makePathsRelative(cmp.Or(lines.String(), result.Text)), result.Failed, ctx.Err()
}
