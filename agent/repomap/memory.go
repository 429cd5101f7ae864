package repomap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"miniclaude/gitops"
)

// memoryFiles are searched for in the work tree root, in this order.
var memoryFiles = [...]string{
	"MINICLAUDE.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md",
	".cursorrules", ".windsurfrules", ".github/copilot-instructions.md",
}

// directoryMemoryFiles are searched for in a subdirectory.
var directoryMemoryFiles = memoryFiles[:4]

// isMemoryFile reports whether filePath has the name of a file that reaches the model as memory.
func isMemoryFile(filePath string) bool {
	return slices.Contains(memoryFiles[:], filePath) || slices.Contains(directoryMemoryFiles, path.Base(filePath))
}

// Memory is the text of instruction files and of their imports, with secrets masked.
type Memory struct {
	// Name lists the files for the user, without their imports. It is "" if there is none.
	Name, Text  string
	IsTruncated bool
	// Warnings explains, for the user, why each file or import was skipped.
	Warnings []string
}

// GetMemoryTokenBudget returns the limit that the global, project and directory memory files share.
func GetMemoryTokenBudget(contextSize int) int { return contextSize / 4 }

// LoadMemory reads the global memory file and then the project's, within maxTokens.
// If they do not fit, each gets half, plus what the other leaves.
func LoadMemory(r *gitops.Repo, maxTokens int) (Memory, error) {
	const separator = "\n\n"
	limit := convertTokensToBytes(maxTokens)
	project, err := LoadProjectMemory(r, maxTokens)
	if err != nil {
		return project, err
	}
	global, err := loadGlobalMemory(max(limit/2, limit-len(project.Text)) - len(separator))
	if project.Warnings = append(global.Warnings, project.Warnings...); err != nil || global.Text == "" {
		return project, err
	}
	text := strings.TrimRight(global.Text, "\n") + separator
	projectText := truncateToBytes(project.Text, limit-len(text))
	return Memory{
		Name: strings.TrimSuffix(global.Name+", "+project.Name, ", "), Text: text + projectText, Warnings: project.Warnings,
		IsTruncated: global.IsTruncated || project.IsTruncated || len(projectText) < len(project.Text),
	}, nil
}

// LoadProjectMemory reads the first memory file that exists in the work tree root, within maxTokens.
func LoadProjectMemory(r *gitops.Repo, maxTokens int) (Memory, error) {
	loader := newMemoryLoader(r.Root, r, convertTokensToBytes(maxTokens))
	return loader.loadFirstFile(".", memoryFiles[:])
}

// LoadDirectoryMemory reads the first memory file that exists in directory, a path in the work tree, within maxTokens.
// It omits the files whose content is in sentText. The result is stored in the transcript, so ignored files are skipped.
func LoadDirectoryMemory(r *gitops.Repo, directory, sentText string, maxTokens int) (Memory, error) {
	loader := newMemoryLoader(r.Root, r, convertTokensToBytes(maxTokens))
	loader.sentText, loader.isStored = sentText, true
	return loader.loadFirstFile(directory, directoryMemoryFiles)
}

func loadGlobalMemory(maxBytes int) (Memory, error) {
	configDirectory := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(configDirectory) { // a relative path could resolve into the repository
		home, err := os.UserHomeDir()
		if err != nil {
			return Memory{}, nil
		}
		configDirectory = filepath.Join(home, ".config")
	}
	directory, name := filepath.Join(configDirectory, "miniclaude"), memoryFiles[0]
	// The user may link the file into a dotfiles repository. Its imports are restricted to directory.
	target, err := filepath.EvalSymlinks(filepath.Join(directory, name))
	if isMissingFileError(err) {
		return Memory{}, nil
	}
	loader := newMemoryLoader(directory, nil, maxBytes)
	var file memoryFile
	if err == nil {
		file, err = loader.readFile(NewReader(filepath.Dir(target)), filepath.Base(target))
	}
	if err != nil {
		return Memory{}, newUnreadableMemoryError(filepath.Join(directory, name), err)
	}
	file.path, loader.memory.Name = name, "global "+name
	return loader.expandImports(file), nil
}

func (l *memoryLoader) loadFirstFile(directory string, names []string) (Memory, error) {
	for _, name := range names {
		name = path.Join(directory, name)
		file, err := l.readFile(l.reader, name)
		if err == nil && l.isStored {
			err = l.checkNotIgnored(file)
		}
		switch {
		case isMissingFileError(err):
		case errors.Is(err, ErrOutsideWorkTree), errors.Is(err, ErrCredentials), errors.Is(err, ErrNotRegular), errors.Is(err, errIgnored):
			l.memory.Warnings = append(l.memory.Warnings, fmt.Sprintf("%s is not used as memory: %v", name, err))
		case err != nil:
			return l.memory, newUnreadableMemoryError(name, err)
		default:
			l.memory.Name = name
			return l.expandImports(file), nil
		}
	}
	return l.memory, nil
}

func isMissingFileError(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func newUnreadableMemoryError(name string, cause error) error {
	return fmt.Errorf("cannot read the memory file %s: %w; make it readable or remove it", name, cause)
}

// TruncateToTokens returns the prefix of text that fits in maxTokens, ending at a line break if possible.
func TruncateToTokens(text string, maxTokens int) string {
	return truncateToBytes(text, convertTokensToBytes(maxTokens))
}

// CountBudgetTokens returns the smallest maxTokens for which TruncateToTokens keeps all of text.
func CountBudgetTokens(text string) int {
	bytesPerToken := convertTokensToBytes(1)
	return (len(text) + bytesPerToken - 1) / bytesPerToken
}

func truncateToBytes(text string, limit int) string {
	if limit = max(limit, 0); len(text) <= limit {
		return text
	}
	if end := strings.LastIndexByte(text[:limit], '\n'); end > limit/2 {
		return text[:end+1]
	}
	return strings.ToValidUTF8(text[:limit], "")
}
