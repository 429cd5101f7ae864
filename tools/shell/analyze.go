// Package shell statically analyzes shell commands: whether they are read-only,
// match the allowlist, or may print credentials.
package shell

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

// maxAnalyzedBytes bounds the parser's time and recursion depth. A longer command requires approval.
const maxAnalyzedBytes = 4 << 10

// PathResolver maps paths into a work tree.
type PathResolver interface {
	// GetAbsolutePath returns path, which is absolute or relative to the work tree root, as a clean absolute path.
	GetAbsolutePath(path string) string
	// ResolveInWorkTree follows the symlinks in absolutePath and returns it relative to the root.
	// It returns an error that names inputPath if the result is not an allowed path in the work tree.
	ResolveInWorkTree(inputPath, absolutePath string) (string, error)
}

// Analyzer classifies shell commands that start at the root of Repo's work tree.
type Analyzer struct {
	Repo      *gitops.Repo
	Resolver  PathResolver
	Allowlist []string // the values of mc.allow
}

// CommandAnalysis is what static analysis proves about a command.
type CommandAnalysis struct {
	IsReadOnly          bool     // every simple command only reads, and only inside the work tree
	IsAllowed           bool     // every simple command is read-only or in the allowlist
	MayPrintCredentials bool     // it could print a credentials file
	Files               []string // the work tree files that it references
}

// commandWalker traverses one parsed command. It rejects every construct that it does not recognize.
type commandWalker struct {
	Analyzer
	CommandAnalysis
	dir                string // the shell's working directory, relative to the root
	isPastFirstCommand bool   // past the first simple command
}

// AnalyzeCommand classifies command without running it.
func (a Analyzer) AnalyzeCommand(command string) CommandAnalysis {
	w := commandWalker{Analyzer: a, CommandAnalysis: CommandAnalysis{IsReadOnly: true, IsAllowed: true}, dir: "."}
	statements, ok := parseShell(command)
	if !ok {
		w.rejectCommand()
	}
	for _, statement := range statements {
		w.visitStatement(statement)
	}
	if !w.IsReadOnly { // also check for credentials files in the constructs that were rejected
		for _, word := range strings.FieldsFunc(command, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&<>()=,", r) }) {
			if info, err := os.Stat(a.Resolver.GetAbsolutePath(word)); err == nil && !info.IsDir() {
				w.checkFileOperand(word)
			}
		}
	}
	w.IsAllowed = w.IsAllowed || slices.Contains(a.Allowlist, FormatExactAllowlistEntry(command))
	slices.Sort(w.Files)
	w.Files = slices.Compact(w.Files)
	return w.CommandAnalysis
}

// parseShell returns false for invalid or empty input, and for input that a shell might tokenize differently.
func parseShell(command string) ([]*syntax.Stmt, bool) {
	isControlCharacter := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if len(command) > maxAnalyzedBytes || strings.ContainsFunc(command, isControlCharacter) || strings.Contains(command, "\\\n") {
		return nil, false
	}
	parsed, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, false
	}
	return parsed.Stmts, len(parsed.Stmts) > 0
}

func (w *commandWalker) rejectCommand() {
	w.IsReadOnly, w.IsAllowed = false, false
}

func (w *commandWalker) visitStatement(statement *syntax.Stmt) {
	if statement.Background || statement.Coprocess || statement.Negated {
		w.rejectCommand()
	}
	for _, redirect := range statement.Redirs {
		if !w.isSafeRedirect(redirect) {
			w.rejectCommand()
		}
	}
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		if command.Op == syntax.Pipe || command.Op == syntax.PipeAll {
			w.isPastFirstCommand = true // a cd in a pipeline affects only its own subshell
		}
		w.visitStatement(command.X)
		w.visitStatement(command.Y)
	case *syntax.CallExpr:
		argv, ok := w.expandWords(command.Args)
		if ok && len(argv) > 0 && len(command.Assigns) == 0 {
			w.visitCall(argv)
		} else {
			w.rejectCommand()
		}
		w.isPastFirstCommand = true
	default:
		w.rejectCommand()
	}
}

// isSafeRedirect accepts 2>&1, output to /dev/null and input from a work tree file.
func (w *commandWalker) isSafeRedirect(redirect *syntax.Redirect) bool {
	target, ok := w.expandWords([]*syntax.Word{redirect.Word})
	if !ok || len(target) != 1 || redirect.N != nil && redirect.N.Value != "1" && redirect.N.Value != "2" {
		return false
	}
	switch redirect.Op {
	case syntax.DplOut:
		return target[0] == "1" || target[0] == "2"
	case syntax.RdrOut, syntax.AppOut:
		return target[0] == os.DevNull
	case syntax.RdrIn:
		return w.checkFileOperand(target[0])
	}
	return false
}

// isLiteralWord reports whether word is literal text, quoted or not, with no expansion other than * and ?.
func isLiteralWord(word *syntax.Word) bool {
	for i, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			// Old shells let .* match "..", and ranges depend on the locale.
			hasDotGlob := strings.HasPrefix(part.Value, ".*") || strings.Contains(part.Value, "/.*") || strings.Contains(part.Value, ".?")
			hasTilde := i == 0 && strings.HasPrefix(part.Value, "~") || strings.Contains(part.Value, "=~") || strings.Contains(part.Value, ":~")
			if hasDotGlob || hasTilde || strings.ContainsAny(part.Value, "{[$") {
				return false
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				return false
			}
		case *syntax.DblQuoted:
			if part.Dollar || slices.ContainsFunc(part.Parts, func(inner syntax.WordPart) bool { _, isLiteral := inner.(*syntax.Lit); return !isLiteral }) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// expandWords expands words as the shell would, so that a glob is analyzed by the files that it matches.
func (w *commandWalker) expandWords(words []*syntax.Word) ([]string, bool) {
	if slices.ContainsFunc(words, func(word *syntax.Word) bool { return !isLiteralWord(word) }) {
		return nil, false
	}
	isOutsideWorkTree := false
	argv, err := expand.Fields(&expand.Config{
		Env: expand.ListEnviron("PWD=" + w.Resolver.GetAbsolutePath(w.dir)),
		ReadDir2: func(dir string) ([]os.DirEntry, error) {
			if _, err := w.Resolver.ResolveInWorkTree(dir, dir); err != nil {
				isOutsideWorkTree = true
				return nil, nil
			}
			if info, err := os.Stat(dir); err == nil && !info.IsDir() {
				return nil, os.ErrInvalid
			}
			return os.ReadDir(dir)
		},
	}, words...)
	return argv, err == nil && !isOutsideWorkTree
}

func (w *commandWalker) visitCall(argv []string) {
	if argv[0] == "cd" {
		if len(argv) != 2 || w.isPastFirstCommand || strings.HasPrefix(argv[1], "-") || !w.changeDirectory(argv[1]) {
			w.rejectCommand()
		}
		return
	}
	if w.isReadOnlyCall(argv[0], argv[1:]) && w.isExternalProgram(argv[0]) {
		return
	}
	w.IsReadOnly = false
	for _, argument := range argv[1:] {
		if w.isExistingPath(argument) {
			w.checkFileOperand(argument)
		}
	}
	if !slices.ContainsFunc(w.Allowlist, func(entry string) bool { return matchesAllowlistEntry(entry, argv) }) {
		w.IsAllowed = false
	}
}

func (w *commandWalker) changeDirectory(dir string) bool {
	relativePath, ok := w.resolveOperand(dir)
	info, err := os.Stat(w.getOperandPath(dir) + "/.") // fails, as cd would, without permission to search it
	w.dir = relativePath
	return ok && err == nil && info.IsDir()
}

// isExternalProgram reports whether program resolves through PATH to a file outside the work tree.
func (w *commandWalker) isExternalProgram(program string) bool {
	programPath, err := exec.LookPath(program)
	return err == nil && !strings.HasPrefix(programPath, w.Repo.Root+string(filepath.Separator))
}

func (w *commandWalker) getOperandPath(operand string) string {
	if filepath.IsAbs(operand) {
		return operand
	}
	return filepath.Join(w.Resolver.GetAbsolutePath(w.dir), operand)
}

func (w *commandWalker) isExistingPath(operand string) bool {
	_, err := os.Stat(w.getOperandPath(operand))
	return err == nil
}

// resolveOperand returns operand relative to the root, and whether it is inside the work tree.
// It always rejects "..", whose target differs after a symlink.
func (w *commandWalker) resolveOperand(operand string) (string, bool) {
	relativePath, err := w.Resolver.ResolveInWorkTree(operand, filepath.Clean(w.getOperandPath(operand)))
	return relativePath, err == nil && !slices.Contains(strings.Split(operand, "/"), "..")
}

// checkPathOperand reports whether operand is allowed where only its name is printed.
func (w *commandWalker) checkPathOperand(operand string) bool {
	_, ok := w.resolveOperand(operand)
	return ok
}

// checkFileOperand reports whether operand is allowed where its content is printed.
// It records the file in Files, and sets MayPrintCredentials for a credentials file.
func (w *commandWalker) checkFileOperand(operand string) bool {
	relativePath, ok := w.resolveOperand(operand)
	if secrets.IsCredentialFile(relativePath) || secrets.IsCredentialFile(path.Clean(operand)) {
		w.MayPrintCredentials = true
	}
	info, err := os.Stat(w.getOperandPath(operand))
	if ok && err == nil && info.Mode().IsRegular() {
		w.Files = append(w.Files, relativePath)
	}
	return ok && (err != nil || info.Mode().IsRegular())
}

// matchesAllowlistEntry reports whether entry is one simple command whose words are a prefix of argv.
func matchesAllowlistEntry(entry string, argv []string) bool {
	statements, ok := parseShell(entry)
	if !ok || len(statements) != 1 || strings.HasSuffix(entry, ";") || len(statements[0].Redirs) > 0 {
		return false
	}
	call, ok := statements[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || slices.ContainsFunc(call.Args, func(word *syntax.Word) bool { return !isLiteralWord(word) }) {
		return false
	}
	prefix, err := expand.Fields(nil, call.Args...)
	if len(prefix) > 1 && prefix[len(prefix)-1] == "*" {
		prefix = prefix[:len(prefix)-1]
	}
	return err == nil && len(prefix) > 0 && len(prefix) <= len(argv) && slices.Equal(prefix, argv[:len(prefix)])
}

// FormatExactAllowlistEntry returns the mc.allow entry that matches command and no other.
func FormatExactAllowlistEntry(command string) string {
	return command + " ;"
}
