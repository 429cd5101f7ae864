package repomap

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

const (
	maxImportDepth = 5
	maxImportCount = 50 // each import costs a git process
)

var (
	errIgnored                = errors.New("it is ignored by git")
	errOutsideGlobalDirectory = errors.New("it resolves to a path outside the global memory directory")
)

// A memoryLoader expands the imports of one memory file.
type memoryLoader struct {
	reader   *Reader
	root     string       // the directory of reader, with its symlinks unresolved
	repo     *gitops.Repo // nil for the global directory
	maxBytes int
	sentText string // a file whose content is part of it is omitted
	isStored bool   // the result goes into the transcript, so the memory file itself must not be ignored

	visitedPaths map[string]bool // with symlinks resolved
	memory       Memory
}

// A memoryFile is a memory file or an imported file.
type memoryFile struct {
	path, resolvedPath, text string
	isPrefix                 bool
	depth                    int
}

func newMemoryLoader(root string, repo *gitops.Repo, maxBytes int) *memoryLoader {
	return &memoryLoader{reader: NewReader(root), root: root, repo: repo, maxBytes: max(maxBytes, 0), visitedPaths: map[string]bool{}}
}

func (l *memoryLoader) readFile(reader *Reader, name string) (memoryFile, error) {
	resolvedPath, size, err := reader.resolvePath(name)
	if err != nil {
		return memoryFile{}, err
	}
	// A file can be four times as long as its text (UTF-16 with CRLF).
	data, err := readFilePrefix(resolvedPath, min(size, int64(4*l.maxBytes+4)))
	return memoryFile{path: name, resolvedPath: resolvedPath, text: secrets.MaskText(gitops.DecodeText(data)), isPrefix: int64(len(data)) < size}, err
}

func (l *memoryLoader) checkNotIgnored(file memoryFile) error {
	if l.repo == nil || !l.repo.IsRepository() {
		return nil
	}
	relativePath, err := filepath.Rel(l.reader.root, file.resolvedPath)
	if err != nil {
		return err
	}
	ignoredPaths, err := l.repo.ListIgnoredPaths([]string{filepath.ToSlash(relativePath)})
	if len(ignoredPaths) > 0 {
		return errIgnored
	}
	return err
}

// expandImports returns the text of first, followed by each file that it imports, once. The order
// is breadth-first, so that truncation removes an imported file before the rules of its importer.
func (l *memoryLoader) expandImports(first memoryFile) Memory {
	l.visitedPaths[first.resolvedPath] = true
	for queue := []memoryFile{first}; len(queue) > 0; queue = queue[1:] {
		file, heading := queue[0], ""
		if l.sentText != "" && strings.Contains(l.sentText, strings.TrimSpace(file.text)) {
			continue
		}
		if file.depth > 0 {
			heading = "\n" + file.path + ":\n"
		}
		text := truncateToBytes(file.text, l.maxBytes-len(l.memory.Text)-len(heading))
		if text != "" {
			l.memory.Text += heading + text
		}
		l.memory.IsTruncated = l.memory.IsTruncated || file.isPrefix || len(text) < len(file.text)
		for _, reference := range listImportReferences(text) {
			imported, err := l.readImport(file, reference.path)
			switch {
			case err == nil && imported.text != "":
				queue = append(queue, imported)
			case !reference.isWholeLine && (isMissingFileError(err) || errors.Is(err, ErrNotRegular)): // such as @alice or @types/node
			case err != nil:
				l.memory.Warnings = append(l.memory.Warnings, fmt.Sprintf("%s imports %q, which is skipped: %v", file.path, reference.path, err))
			}
		}
	}
	return l.memory
}

// readImport reads reference, which is relative to importer. The result has no text if the file was already imported.
func (l *memoryLoader) readImport(importer memoryFile, reference string) (memoryFile, error) {
	name := path.Join(path.Dir(importer.path), reference)
	if relativePath, isInHome := strings.CutPrefix(reference, "~/"); isInHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return memoryFile{}, err
		}
		reference = filepath.Join(home, relativePath)
	}
	if relativePath, err := filepath.Rel(l.root, reference); err == nil && filepath.IsAbs(reference) {
		name = filepath.ToSlash(relativePath)
	}
	file, err := l.readFile(l.reader, name)
	switch {
	case isMissingFileError(err):
		return file, os.ErrNotExist
	case errors.Is(err, ErrOutsideWorkTree) && l.repo == nil:
		return file, errOutsideGlobalDirectory
	case err != nil || l.visitedPaths[file.resolvedPath]:
		return memoryFile{}, err
	case importer.depth == maxImportDepth:
		return file, fmt.Errorf("imports are nested at most %d deep", maxImportDepth)
	case len(l.visitedPaths) > maxImportCount:
		return file, fmt.Errorf("at most %d files are imported", maxImportCount)
	case gitops.IsBinary(file.text):
		return file, errors.New("it is a binary file")
	}
	file.depth, l.visitedPaths[file.resolvedPath] = importer.depth+1, true
	return file, l.checkNotIgnored(file)
}

type importReference struct {
	path        string
	isWholeLine bool
}

// listImportReferences returns the words of a Markdown text that start with @, outside code blocks and code spans.
func listImportReferences(text string) (references []importReference) {
	fence := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(line, fence) && strings.Trim(line, fence[:1]) == "" {
				fence = ""
			}
			continue
		case strings.HasPrefix(line, "~~~"), strings.HasPrefix(line, "```") && !strings.Contains(strings.TrimLeft(line, "`"), "`"):
			fence = line[:len(line)-len(strings.TrimLeft(line, line[:1]))]
			continue
		}
		for index, segment := range strings.Split(strings.ReplaceAll(line, "``", "`"), "`") {
			if index%2 == 1 {
				continue
			}
			for word := range strings.FieldsSeq(segment) {
				name, isImport := strings.CutPrefix(strings.TrimLeft(word, "(*"), "@")
				if name = strings.TrimRight(name, ".,;:!?)*"); isImport && name != "" {
					references = append(references, importReference{name, word == line && path.Ext(name) != ""})
				}
			}
		}
	}
	return references
}
