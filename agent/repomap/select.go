package repomap

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// A prompt token costs about 30 ms on a CPU, so what the user did not
// name has fixed limits, which do not grow with the context size.
const (
	maxSmallFileBytes = 2400 // a file of this size is attached whole rather than by definition
	maxAmbiguousBytes = 6000 // the definitions of one name
	maxPlainWordBytes = 3000 // the definitions that ordinary words happen to name
	maxFrameBytes     = 9000 // the whole definitions around frames, after the first
	maxCalleeBytes    = 6000 // what failing tests call
	maxSignatureBytes = 600
	maxRefreshBytes   = 6000
	maxInferredBytes  = 2400 // lexical matches
	// shortMapTokens is the size of the map when definitions are attached.
	shortMapTokens = 120

	maxSourceBytes  = 10 << 20
	maxPathSearches = 200 // each scans all paths
	// fileOverheadBytes estimates the fence around a file's text.
	fileOverheadBytes = 16
)

// Request describes the context to select.
type Request struct {
	// Task is the user's text, which may be followed by a log.
	Task string
	// MaxTokens is the budget that everything except the map shares.
	MaxTokens    int
	MaxMapTokens int
	// EarlierPaths are attached as if the task had named them.
	EarlierPaths []string
	// ShownFiles maps each path to the text that the conversation last showed of it. Those that have changed are refreshed.
	ShownFiles map[string]string
	// ReadText returns the text of a file, or the reason why it must not be attached. If it is nil, a Reader decides alone.
	ReadText func(path string) (string, error)
}

// AttachedFile is the selected part of a file.
type AttachedFile struct {
	Path, Text string
	IsWhole    bool
	// Lines are the lines in Text. They are empty for a notebook, whose Text is its cells.
	Lines []excerpt.Range
}

// Selection is the context for a task. Paths are relative to the work tree root.
type Selection struct {
	// Map lists files with their symbols, the most relevant first.
	Map string
	// Files are in order of priority.
	Files []AttachedFile
	// Notes are paragraphs for the model: directory listings, changed files, called signatures.
	Notes []string
	// Diff has the uncommitted changes that concern the task.
	Diff string
	// Report is one line for the user: what was attached, truncated or not found.
	Report string

	// NamedFiles are the files that the task names, in order of mention.
	NamedFiles []string
	// DefiningFiles have a definition that the task names, that a frame is in, or that a failing test calls.
	DefiningFiles []string
	// FailingFunctions maps a path to the function of its innermost frame, if that is the innermost frame outside tests.
	FailingFunctions map[string]string
	// TopFiles are the files that match the task's terms and are not named, the most relevant first.
	TopFiles []string
}

// A sourceFile is a file that the selector has opened.
type sourceFile struct {
	*excerpt.File
	isNotebook bool
	isChecked  bool // Request.ReadText has been called
	isRejected bool
}

// A target is a definition in an opened file.
type target struct {
	file *sourceFile
	*syntax.Definition
}

func (t target) getSize() int { return t.End - t.GetFullSpan().Start }

// selector is the state of one selection.
type selector struct {
	Request
	repo            *gitops.Repo
	reader          *Reader
	index           *nameIndex
	paths           []string
	pathsByBaseName map[string][]string
	ranker          *ranker
	rankedFiles     []*rankedFile

	files          map[string]*sourceFile // nil for a file that cannot be read
	attached       []*sourceFile
	remainingBytes int
	parsedBytes    int
	failingTests   []failingTest
	primaryTargets []target // named or traced, whose callees' signatures are listed
	truncations    []string
	problems       []string
	selection      Selection
}

func newSelector(ctx context.Context, repo *gitops.Repo, request Request) (*selector, error) {
	paths, err := listFiles(ctx, repo)
	if err != nil {
		return nil, fmt.Errorf("cannot list the files: %w", err)
	}
	reader := NewReader(repo.Root)
	return &selector{
		Request: request, repo: repo, reader: reader, index: newNameIndex(repo, reader), paths: paths, pathsByBaseName: map[string][]string{},
		files: map[string]*sourceFile{}, remainingBytes: convertTokensToBytes(request.MaxTokens), failingTests: parseFailingTests(request.Task),
	}, nil
}

// SelectContext selects the code that request.Task is about. In order of priority: what the task names,
// the frames and failing tests of a log, files changed since they were shown, and lexical matches.
func SelectContext(ctx context.Context, repo *gitops.Repo, request Request) (Selection, error) {
	recencyScores := make(chan map[string]float64, 1)
	go func() { recencyScores <- scoreRecentFiles(ctx, repo) }()
	s, err := newSelector(ctx, repo, request)
	if err != nil {
		return Selection{}, err
	}
	defer s.closeFiles()
	instruction := extractInstruction(request.Task)
	mentions, remainder := s.findPathMentions(instruction)
	for _, mention := range mentions {
		if !mention.isDirectory && !slices.Contains(s.selection.NamedFiles, mention.path) {
			s.selection.NamedFiles = append(s.selection.NamedFiles, mention.path)
		}
	}
	for _, earlierPath := range request.EarlierPaths {
		mentions = append(mentions, pathMention{path: earlierPath})
	}
	s.rankFiles(ctx, instruction, <-recencyScores)
	s.index.addRepository(s.paths)

	frames := s.locateFrames(ctx)
	hasLog := instruction != request.Task && (len(frames) > 0 || len(s.failingTests) > 0)
	symbols := s.findNamedSymbols(ctx, remainder, hasLog)
	s.attachNamedParts(mentions, symbols.primary, len(frames))
	s.attachFrames(frames)
	s.attachSecondarySymbols(symbols.secondary)
	s.attachFailingTests(ctx, frames)
	s.refreshShownFiles()
	s.attachNamedFiles(mentions, symbols.isCertain)
	s.attachDirectories(mentions)
	s.completeSmallFiles()
	s.addDiff(len(mentions) == 0 && !symbols.isCertain && !slices.ContainsFunc(frames, isProductFrame))
	s.addSignatures()

	excerptBytes := s.measureExcerpts()
	if excerptBytes > 0 {
		request.MaxMapTokens = min(request.MaxMapTokens, shortMapTokens)
	}
	s.attachLexicalMatches(maxInferredBytes-3*excerptBytes, excerptBytes == 0)
	s.selection.Map = secrets.MaskText(renderMap(s.rankedFiles, s.paths, convertTokensToBytes(request.MaxMapTokens)))
	return s.buildSelection(), ctx.Err()
}

// SelectFailureCode selects the code of the frames and failing tests in request.Task, the output of a command.
func SelectFailureCode(ctx context.Context, repo *gitops.Repo, request Request) (Selection, error) {
	s, err := newSelector(ctx, repo, request)
	if err != nil {
		return Selection{}, err
	}
	defer s.closeFiles()
	s.index.addRepository(s.paths)
	frames := s.locateFrames(ctx)
	s.attachFrames(frames)
	s.attachFailingTests(ctx, frames)
	return s.buildSelection(), ctx.Err()
}

func (s *selector) closeFiles() {
	for _, file := range s.files {
		if file != nil {
			file.Close()
		}
	}
}

// openFile returns the text file at filePath, or nil.
func (s *selector) openFile(filePath string) *sourceFile {
	file, isOpened := s.files[filePath]
	if !isOpened {
		file, _ = s.loadFile(filePath) // openNamedFile reports the error for a file that the user expects
		s.files[filePath] = file
	}
	return file
}

// openNamedFile is openFile, but reports a failure to the user.
func (s *selector) openNamedFile(filePath string) *sourceFile {
	file := s.openFile(filePath)
	if file == nil {
		_, err := s.loadFile(filePath)
		s.problems = append(s.problems, fmt.Sprintf("%s is not attached: %v", filePath, err))
	}
	return file
}

func (s *selector) loadFile(filePath string) (*sourceFile, error) {
	text, err := s.reader.ReadText(filePath)
	isNotebook := path.Ext(filePath) == ".ipynb"
	if err == nil && s.ReadText != nil && !isNotebook && strings.ContainsRune(text, utf8.RuneError) { // the caller knows the file's encoding
		text, err = s.ReadText(filePath)
	}
	if err != nil {
		return nil, err
	}
	return &sourceFile{File: excerpt.NewFile(filePath, text), isNotebook: isNotebook}, nil
}

// ReadText returns a text file as a model is shown it: decoded, and for a notebook only its cells.
func (r *Reader) ReadText(filePath string) (string, error) {
	data, _, err := r.ReadFile(filePath, maxSourceBytes)
	text := textedit.DecodeText(data)
	if err == nil && gitops.IsBinary(text) {
		return "", errors.New("it is a binary file")
	}
	if cells, ok := excerpt.FormatNotebook(filePath, text); ok {
		return cells, nil
	}
	return text, err
}

// isAllowed asks Request.ReadText once whether file may be attached.
func (s *selector) isAllowed(file *sourceFile) bool {
	if !file.isChecked && s.ReadText != nil {
		_, err := s.ReadText(file.Path)
		if file.isChecked, file.isRejected = true, err != nil; err != nil && slices.Contains(s.selection.NamedFiles, file.Path) {
			s.problems = append(s.problems, err.Error())
		}
	}
	return !file.isRejected
}

// attachRanges selects ranges of file if that adds at most maxBytes, and is within the shared budget.
func (s *selector) attachRanges(file *sourceFile, ranges []excerpt.Range, maxBytes int) (addedBytes int, ok bool) {
	overhead := 0
	if !slices.Contains(s.attached, file) {
		overhead = len(file.Path) + fileOverheadBytes
	}
	maxBytes = min(maxBytes, s.remainingBytes-overhead)
	if overhead > 0 && (maxBytes <= 0 || !file.CanSelectRanges(ranges, maxBytes) || !s.isAllowed(file)) {
		return 0, false
	}
	if addedBytes, ok = file.SelectRanges(ranges, maxBytes); ok && overhead > 0 {
		s.attached = append(s.attached, file)
	}
	if ok {
		s.remainingBytes -= addedBytes + overhead
	}
	return addedBytes, ok
}

// attachDefinition attaches t whole, with its enclosing headers, if that adds at most maxBytes.
func (s *selector) attachDefinition(t target, maxBytes int) (addedBytes int, ok bool) {
	return s.attachRanges(t.file, t.file.ListDefinitionRanges(t.Definition), maxBytes)
}

func (s *selector) attachWholeFile(file *sourceFile, maxBytes int) (addedBytes int, ok bool) {
	return s.attachRanges(file, []excerpt.Range{file.GetFullRange()}, maxBytes)
}

func (s *selector) addDefiningFile(file *sourceFile) {
	if !file.isRejected && !slices.Contains(s.selection.DefiningFiles, file.Path) {
		s.selection.DefiningFiles = append(s.selection.DefiningFiles, file.Path)
	}
}

// addNote adds a paragraph for the model if it is within the budget.
func (s *selector) addNote(text string) {
	if len(text) <= s.remainingBytes {
		s.selection.Notes, s.remainingBytes = append(s.selection.Notes, secrets.MaskText(text)), s.remainingBytes-len(text)
	}
}

// completeSmallFiles attaches the rest of the first few small files, which shows their imports and conventions.
func (s *selector) completeSmallFiles() {
	remainingBytes := maxSmallFileBytes
	for _, file := range s.attached {
		if len(file.Text) <= maxSmallFileBytes {
			addedBytes, _ := s.attachWholeFile(file, remainingBytes)
			remainingBytes -= addedBytes
		}
	}
}

func (file *sourceFile) isWhole() bool {
	return file.Text == "" || file.IsSelected(file.GetFullRange())
}

// measureExcerpts returns the size of the attached files that are not whole.
func (s *selector) measureExcerpts() (byteCount int) {
	for _, file := range s.attached {
		if !file.isWhole() {
			byteCount += len(file.FormatSelection())
		}
	}
	return byteCount
}

func (s *selector) buildSelection() Selection {
	var descriptions, report []string
	for _, file := range s.attached {
		attached := AttachedFile{Path: file.Path, Text: file.FormatSelection(), IsWhole: file.isWhole()}
		if !file.isNotebook {
			attached.Lines = file.ListSelection()
		}
		s.selection.Files, descriptions = append(s.selection.Files, attached), append(descriptions, gitops.FormatRelativePath(s.repo.Prefix, file.Path)+describeRanges(file))
	}
	if s.selection.Diff != "" {
		descriptions = append(descriptions, "your uncommitted changes")
	}
	if len(descriptions) > 0 {
		report = append(report, "attached "+joinFirst(descriptions, 8))
	}
	if len(s.truncations) > 0 {
		report = append(report, "truncated "+joinFirst(s.truncations, 8))
	}
	s.selection.Report = strings.Join(append(report, removeDuplicates(s.problems)...), "; ")
	return s.selection
}

// describeRanges returns the longest selected ranges of file, as a suffix for its path.
func describeRanges(file *sourceFile) string {
	const maxRangeCount = 3
	if file.isWhole() {
		return ""
	}
	ranges := slices.Clone(file.ListSelection())
	slices.SortStableFunc(ranges, func(a, b excerpt.Range) int { return (b.Last - b.First) - (a.Last - a.First) })
	longest := ranges[0]
	ranges = slices.DeleteFunc(ranges, func(r excerpt.Range) bool { return r.First == r.Last && r != longest }) // headers
	var parts []string
	for _, r := range file.ListSelection() {
		if slices.Contains(ranges[:min(len(ranges), maxRangeCount)], r) {
			parts = append(parts, r.String())
		}
	}
	if len(ranges) > maxRangeCount {
		parts = append(parts, "...")
	}
	return ":" + strings.Join(parts, ",")
}
