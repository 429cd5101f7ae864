package tools

import (
	"context"
	"go/format"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
	"miniclaude/tools/filetype"
	"miniclaude/tools/sandbox"
	"miniclaude/tools/textedit"
)

const formatterTimeout = 20 * time.Second

// formatter is an external program that formats standard input to standard output.
type formatter struct {
	languages []string
	// configFiles maps the name of a configuration file to text that it must contain.
	configFiles map[string]string
	program     string
	// arguments are approved together with program. Without pathArgument, they change no file.
	arguments string
	// pathArgument, followed by the file's path, lets the program find its configuration and ignore rules.
	pathArgument string
}

// listFormatters returns the supported formatters in order of precedence.
func listFormatters() []formatter {
	prettierFiles := map[string]string{"package.json": `"prettier"`, ".prettierrc": ""}
	for _, extension := range strings.Fields("json json5 yaml yml toml js cjs mjs ts") {
		prettierFiles[".prettierrc."+extension], prettierFiles["prettier.config."+extension] = "", ""
	}
	webLanguages := []string{"JavaScript", "TypeScript", "CSS", "JSON"}
	return []formatter{
		{[]string{"Rust"}, map[string]string{"Cargo.toml": "", "rustfmt.toml": "", ".rustfmt.toml": ""}, "rustfmt", "--emit stdout", ""},
		{[]string{"Python"}, map[string]string{"pyproject.toml": "[tool.black"}, "black", "--quiet -", "--stdin-filename="}, // ruff may be only the linter
		{[]string{"Python"}, map[string]string{"pyproject.toml": "[tool.ruff", "ruff.toml": "", ".ruff.toml": ""}, "ruff", "format --no-cache --force-exclude -", "--stdin-filename="},
		{webLanguages, map[string]string{"biome.json": "", "biome.jsonc": ""}, "biome", "format", "--stdin-file-path="},
		{append(webLanguages, "Vue"), prettierFiles, "prettier", "", "--stdin-filepath="},
		{[]string{"C", "C++"}, map[string]string{".clang-format": ""}, "clang-format", "", "--assume-filename="},
	}
}

// formatUpdates formats each update whose old text was formatted, and reports whether any changed.
// An update stays as it is if the formatter fails, as it does on a syntax error.
func (w *Workspace) formatUpdates(ctx context.Context, updates []fileUpdate) (hasChanged bool) {
	for index, update := range updates {
		formatText := w.findFormatter(ctx, update.before.path)
		if formatText == nil {
			continue
		}
		formatted, err := formatText(update.newText)
		if err != nil || formatted == update.newText || strings.TrimSpace(formatted) == "" {
			continue
		}
		if strings.TrimSpace(update.oldText) != "" {
			if original, err := formatText(update.oldText); err != nil || original != update.oldText {
				continue
			}
		}
		if update, err = w.newFileUpdate(update.before, formatted); err == nil {
			updates[index], hasChanged = update, true
		}
	}
	return hasChanged
}

// findFormatter returns the function that formats a file, or nil if it has no configured, installed and approved formatter.
func (w *Workspace) findFormatter(ctx context.Context, relativePath string) func(text string) (string, error) {
	language := filetype.DetectLanguage(relativePath)
	switch {
	case filetype.IsFixture(relativePath) || filetype.IsVendored(relativePath):
		return nil
	case language == "Go":
		return func(text string) (string, error) {
			formatted, err := format.Source([]byte(text))
			return string(formatted), err
		}
	}
	for _, candidate := range listFormatters() {
		if !slices.Contains(candidate.languages, language) || !w.hasFormatterConfig(candidate, relativePath) {
			continue
		}
		program := w.findFormatterProgram(candidate.program, relativePath)
		if program == "" {
			continue
		}
		if !w.approveFormatter(strings.TrimSpace(program + " " + candidate.arguments)) {
			return nil
		}
		if strings.Contains(program, "/") {
			program = w.GetAbsolutePath(program)
		}
		argv := append([]string{program}, strings.Fields(candidate.arguments)...)
		if language == "Rust" {
			argv = append(argv, "--edition", w.findRustEdition(relativePath))
		} else {
			argv = append(argv, candidate.pathArgument+w.GetAbsolutePath(relativePath))
		}
		directory := "." // for ignore files; only rustfmt searches for its configuration from the working directory
		if language == "Rust" {
			directory = listAncestors(relativePath)[slices.IndexFunc(listAncestors(relativePath), w.isExistingPath)]
		}
		return func(text string) (string, error) { return w.runFormatter(ctx, argv, directory, text) }
	}
	return nil
}

// listAncestors returns the directories that contain relativePath, from its own to ".".
func listAncestors(relativePath string) (directories []string) {
	for relativePath != "." {
		relativePath = path.Dir(relativePath)
		directories = append(directories, relativePath)
	}
	return directories
}

func (w *Workspace) hasFormatterConfig(candidate formatter, relativePath string) bool {
	for _, directory := range listAncestors(relativePath) {
		for name, requiredText := range candidate.configFiles {
			if f, err := w.loadFile(path.Join(directory, name)); err == nil && f.exists && strings.Contains(f.decodeText(), requiredText) {
				return true
			}
		}
	}
	return false
}

// findFormatterProgram returns the relative path of the project's own installation of program, or else program if it is on PATH, or else "".
func (w *Workspace) findFormatterProgram(program, relativePath string) string {
	for _, directory := range listAncestors(relativePath) {
		for _, binDirectory := range []string{"node_modules/.bin", ".venv/bin", "venv/bin"} {
			if installed := path.Join(directory, binDirectory, program); w.isExistingPath(installed) {
				return installed
			}
		}
	}
	if _, err := exec.LookPath(program); err != nil {
		return ""
	}
	return program
}

// findRustEdition returns the edition of the nearest crate or workspace that states one.
func (w *Workspace) findRustEdition(relativePath string) string {
	editionPattern := regexp.MustCompile(`(?m)^\s*edition\s*=\s*["'](\d+)`)
	for _, directory := range listAncestors(relativePath) {
		manifest, _ := w.loadFile(path.Join(directory, "Cargo.toml")) // an unreadable manifest has no data
		if match := editionPattern.FindSubmatch(manifest.data); match != nil {
			return string(match[1])
		}
	}
	return "2015" // Cargo's default
}

// approveFormatter applies the approval rules of a command. The user's answer applies until the process exits.
func (w *Workspace) approveFormatter(command string) bool {
	isApproved, isDecided := w.formatterApprovals[command]
	if !isDecided {
		request := w.PlanCommand(command).ApprovalRequest
		if isApproved = request == nil; !isApproved && w.RequestApproval != nil {
			request.Title = strings.Replace(request.Title, "this command", "this formatter on edited files", 1)
			isApproved = w.RequestApproval(*request).IsApproved
		}
		w.formatterApprovals[command] = isApproved
	}
	return isApproved
}

// runFormatter pipes text through argv in directory. In the sandbox, the work tree is read-only.
func (w *Workspace) runFormatter(ctx context.Context, argv []string, directory, text string) (string, error) {
	temporaryDirectory, err := os.MkdirTemp("", "miniclaude-format-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temporaryDirectory)
	// subprocess.Run merges and truncates the output streams, so the result goes to a file.
	outputPath := filepath.Join(temporaryDirectory, "output")
	argv = append(append(subprocess.BuildShellArgv(`exec "$@" > "$0"`), outputPath), argv...)
	cmd := exec.Command(argv[0], argv[1:]...)
	if w.options.Sandbox && w.CheckSandboxSupport() == nil { // if unsupported, the user has approved running without it
		if cmd, err = sandbox.NewCommand(sandbox.Policy{ReadOnly: []string{w.repo.Root}}, argv); err != nil {
			return "", err
		}
	}
	cmd.Dir, cmd.Stdin = w.GetAbsolutePath(directory), strings.NewReader(text)
	cmd.Env = slices.Concat(gitops.GetSubprocessEnv(), nonInteractiveEnv, []string{"PWD=" + cmd.Dir, "RUSTUP_AUTO_INSTALL=0"})
	if _, err := subprocess.Run(ctx, cmd, formatterTimeout); err != nil {
		return "", err
	}
	output, err := os.ReadFile(outputPath)
	return textedit.DecodeText(output), err
}
