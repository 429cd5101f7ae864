package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/lazyregexp"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const (
	maxPatternBytes     = 4 << 10
	maxAnnotatedMatches = 5 // up to this many matches are annotated with their enclosing definition
	maxOutlineBytes     = 256 << 10
)

type searchArguments struct{ Pattern, Path, Glob string }

func (w *Workspace) planSearch(_ context.Context, arguments searchArguments) (Action, error) {
	// git grep would treat each line as a separate pattern.
	pattern, _, _ := strings.Cut(strings.Trim(arguments.Pattern, "\r\n"), "\n")
	if pattern == "" || len(pattern) > maxPatternBytes || strings.ContainsRune(pattern, 0) {
		return Action{}, errors.New("pass a short pattern to search for, such as a name; list_files finds files")
	}
	scope, err := w.newFileScope(arguments.Path, arguments.Glob)
	if err != nil {
		return Action{}, err
	}
	return Action{Target: pattern, Run: func(ctx context.Context) Result {
		ctx, cancel := context.WithTimeout(ctx, w.options.CommandTimeout)
		defer cancel()
		return w.searchFiles(ctx, pattern, scope)
	}}, nil
}

// searchFiles runs git grep on the tracked files while git lists the untracked ones,
// which is faster than its --untracked and also covers tracked files that are ignored.
func (w *Workspace) searchFiles(ctx context.Context, pattern string, scope fileScope) Result {
	untracked := make(chan []string, 1)
	go func() { untracked <- w.listUntrackedFiles(ctx, scope) }()
	collector := matchCollector{scope: scope, remainingBytes: w.GetMaxResultBytes()}
	query := buildGrepQuery(pattern)
	var untrackedPaths []string
	var err error
	if w.repo.IsRepository() {
		err = w.runGitGrep(ctx, &collector, append(query, "--", scope.buildPathspec()))
	}
	if err == nil && !collector.isFull {
		untrackedPaths = <-untracked
	}
	for batch := range slices.Chunk(untrackedPaths, 200) {
		args := append(slices.Clone(query), "--no-index", "--")
		for _, relativePath := range batch {
			args = append(args, buildLiteralPathspec(relativePath))
		}
		if err = w.runGitGrep(ctx, &collector, args); err != nil || collector.isFull {
			break
		}
	}
	switch {
	case err != nil:
		return newFailedResult(fmt.Errorf("the search failed: %w; try a simpler pattern or a smaller path", err))
	case len(collector.lines) == 0:
		return Result{HasNoMatches: true, Text: fmt.Sprintf("no matches in %s (ignored and credentials files are left out); try a shorter pattern, or (?i) before it to ignore case", scope)}
	case collector.isFull:
		collector.lines = append(collector.lines, "[more matches; narrow the pattern, or pass a path or glob]")
	}
	untrackedPaths = slices.DeleteFunc(untrackedPaths, func(relativePath string) bool { return !slices.Contains(collector.files, relativePath) })
	if len(collector.files) <= maxAnnotatedMatches {
		collector.lines = append(collector.lines, w.describeEnclosingSymbols(collector)...)
	}
	return Result{Text: strings.Join(collector.lines, "\n"), IsPrivate: w.hasPrivatePath(untrackedPaths...)}
}

// describeEnclosingSymbols names the definition that contains each match, which saves the model a read.
// It parses each file once: git reports the matches of a file together.
func (w *Workspace) describeEnclosingSymbols(collector matchCollector) (annotations []string) {
	var symbols []*syntax.Definition
	for i, relativePath := range collector.files {
		if i == 0 || relativePath != collector.files[i-1] {
			symbols = nil
			if f, err := w.loadFile(relativePath); err == nil && len(f.data) <= maxOutlineBytes {
				symbols = syntax.ListSymbols(relativePath, f.decodeText())
			}
		}
		for _, symbol := range slices.Backward(symbols) {
			firstLine, lastLine := symbol.GetLineRange()
			if line := collector.lineNumbers[i]; firstLine < line && line <= lastLine {
				annotations = append(annotations, fmt.Sprintf("[%s:%d is in %s, from line %d]", relativePath, line, symbol.Name, firstLine))
				break
			}
		}
	}
	return annotations
}

// goFunctionPattern matches a search for a Go function by name, such as `func Parse` or `^func\s+Parse\(`.
var goFunctionPattern = lazyregexp.Compile(`^(\(\?i\))?\^?func(?: +|\\s[+*]?)([\pL_][\pL\d_]*)(\\?\(|\\b|$)`)

// callOrIndexPattern matches code that models search for unescaped, such as "add(a, b)" or "items[0]".
var callOrIndexPattern = lazyregexp.Compile(`^[^\\|]*\w[(\[][^\\|]*$`)

// buildGrepQuery treats pattern as a regular expression, as a literal if it is invalid, and as both if it resembles code.
// A search for a Go function also finds the methods of that name.
func buildGrepQuery(pattern string) []string {
	quoted := regexp.QuoteMeta(pattern)
	_, err := regexp.Compile(pattern) // Go's syntax is Perl's without constructs such as "(?="
	switch function := goFunctionPattern().FindStringSubmatch(pattern); {
	case function != nil && !strings.Contains(pattern, "|"):
		pattern = function[1] + `func +(\([^)]*\) *)?` + function[2]
		if function[3] != "" {
			pattern += `[(\[]`
		}
	case quoted == pattern || err != nil && !strings.Contains(pattern, "(?"):
		return []string{"-F", "-e", pattern}
	case callOrIndexPattern().MatchString(pattern):
		pattern += "|" + quoted
	}
	return []string{"-P", "-e", pattern}
}

// buildPathspec returns a prefilter for git; containsPath makes the final decision.
func (s fileScope) buildPathspec() string {
	if s.path == "." && s.glob != "" && !strings.ContainsAny(s.glob, "/{") {
		return ":(glob)**/" + s.glob
	}
	return buildLiteralPathspec(s.path)
}

func buildLiteralPathspec(relativePath string) string {
	return ":(literal)" + relativePath
}

// listUntrackedFiles returns the searchable regular files in scope that git grep skips.
func (w *Workspace) listUntrackedFiles(ctx context.Context, scope fileScope) []string {
	var paths []string
	if w.repo.IsRepository() {
		output, _ := w.repo.NewCommand(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", scope.buildPathspec()).Output() // git grep reports a broken repository
		paths = gitops.SplitRecords(string(output))
	} else {
		paths, _ = w.repo.ListFiles()
	}
	return slices.DeleteFunc(paths, func(relativePath string) bool {
		info, err := os.Lstat(w.GetAbsolutePath(relativePath))
		return err != nil || !info.Mode().IsRegular() || info.Size() > MaxFileBytes || !scope.containsPath(relativePath)
	})
}

// runGitGrep adds git grep's matches to collector, and stops the process once collector is full.
func (w *Workspace) runGitGrep(ctx context.Context, collector *matchCollector, args []string) error {
	processCtx, cancelProcess := context.WithCancel(ctx)
	defer cancelProcess()
	cmd := w.repo.NewCommand(processCtx, append([]string{"grep", "-Inz", "--column", "--no-color", "--no-recurse-submodules"}, args...)...)
	if strings.ContainsFunc(strings.Join(args, ""), func(r rune) bool { return r > unicode.MaxASCII }) {
		cmd.Env = append(cmd.Env, "LC_ALL=C.UTF-8") // for case folding and character classes beyond ASCII
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if collector.readRecords(output); collector.isFull {
		cancelProcess()
	}
	var exitErr *exec.ExitError
	switch err := cmd.Wait(); {
	case err == nil || collector.isFull || errors.As(err, &exitErr) && exitErr.ExitCode() == 1:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case strings.Contains(stderr.String(), "USE_LIBPCRE"): // this git was built without PCRE
		args[slices.Index(args, "-P")] = "-E"
		return w.runGitGrep(ctx, collector, args)
	}
	return errors.New(textedit.TruncateLine(strings.TrimSpace(stderr.String()), textedit.MaxLineBytes))
}

// matchCollector accumulates the lines of a search result.
type matchCollector struct {
	scope          fileScope
	remainingBytes int
	isFull         bool
	lines, files   []string
	lineNumbers    []int
}

// readRecords parses records of "path NUL line NUL column NUL text". A line longer than the buffer is truncated.
func (m *matchCollector) readRecords(output io.Reader) {
	reader := bufio.NewReaderSize(output, 256<<10)
	for !m.isFull {
		relativePath, err := reader.ReadString(0)
		if err != nil {
			return
		}
		relativePath = strings.TrimSuffix(relativePath, "\x00")
		record, err := reader.ReadSlice('\n')
		if fields := bytes.SplitN(record, []byte{0}, 3); len(fields) == 3 && m.scope.containsPath(relativePath) && !secrets.IsCredentialFile(relativePath) {
			column, _ := strconv.Atoi(string(fields[1]))
			text := fields[2]
			if column > textedit.MaxLineBytes/2 && column < len(text) && len(text) > textedit.MaxLineBytes {
				text = append([]byte("..."), text[column-textedit.MaxLineBytes/2:]...)
			}
			line := fmt.Sprintf("%s:%s:%s", relativePath, fields[0], textedit.TruncateLine(strings.TrimSuffix(textedit.DecodeText(text), "\n"), textedit.MaxLineBytes))
			m.remainingBytes -= len(line) + 1
			if m.isFull = m.remainingBytes < 0 && len(m.lines) > 0; !m.isFull {
				lineNumber, _ := strconv.Atoi(string(fields[0]))
				m.lines, m.files, m.lineNumbers = append(m.lines, line), append(m.files, relativePath), append(m.lineNumbers, lineNumber)
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = reader.ReadSlice('\n')
		}
	}
}
