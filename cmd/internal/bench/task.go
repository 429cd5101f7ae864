// Package bench runs an agent, this one or another, on small repository tasks
// and grades the result with checks that are hidden from the agent.
package bench

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

//go:embed tasks
var archives embed.FS

// The task sets. SetOpen and SetFrozen match in language, kind and level.
const (
	SetOpen   = "open"   // for tuning
	SetFrozen = "frozen" // held out, for reported results
	SetTools  = "tools"  // the tool-calling suite
)

// fileTree maps slash-separated paths to file contents.
type fileTree map[string]string

// Task is one archive under tasks/; docs/benchmark.md describes the format.
type Task struct {
	Name   string // such as "open/go-fix-1": set, language, kind and level
	Prompt string

	// Language, Kind and Level are empty in the tool-calling suite.
	Language, Kind, Level string

	initialFiles fileTree
	hiddenTests  fileTree            // hidden tests, which must pass
	mutants      map[string]fileTree // broken sources, which the agent's tests must each catch
	solution     fileTree

	removedWords     []string // words that no file may contain afterwards
	requiredWords    []string // words that the answer must contain
	forbiddenWords   []string // words that the answer must not contain
	expectedTools    []string // tools of which one must be called, or "none"
	argumentPatterns []string // patterns that the arguments of that call must match
}

// LoadTasks returns the tasks in sets whose names contain any of filters,
// or all tasks if filters is empty, sorted by ascending level.
func LoadTasks(sets, filters []string) ([]Task, error) {
	var tasks []Task
	for _, set := range sets {
		entries, err := fs.ReadDir(archives, "tasks/"+set)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := set + "/" + strings.TrimSuffix(entry.Name(), ".txtar")
			if !MatchesFilters(name, filters) {
				continue
			}
			data, err := archives.ReadFile("tasks/" + name + ".txtar")
			if err != nil {
				return nil, err
			}
			tasks = append(tasks, parseTask(name, data))
		}
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return strings.Compare(a.Level, b.Level) })
	return tasks, nil
}

// MatchesFilters reports whether name contains any of filters, or filters is empty.
func MatchesFilters(name string, filters []string) bool {
	return len(filters) == 0 || slices.ContainsFunc(filters, func(filter string) bool { return strings.Contains(name, filter) })
}

// ListTaskNames returns the name of each of tasks.
func ListTaskNames(tasks []Task) (names []string) {
	for _, task := range tasks {
		names = append(names, task.Name)
	}
	return names
}

func parseTask(name string, data []byte) Task {
	archive := txtar.Parse(data)
	header := map[string][]string{}
	for line := range strings.Lines(string(archive.Comment)) {
		key, value, _ := strings.Cut(line, ":")
		header[key] = append(header[key], strings.TrimSpace(value))
	}
	getHeaderWords := func(key string) []string { return strings.Fields(strings.Join(header[key], " ")) }
	t := Task{
		Name: name, Prompt: strings.Join(header["prompt"], "\n"),
		initialFiles: fileTree{}, hiddenTests: fileTree{}, solution: fileTree{}, mutants: map[string]fileTree{},
		removedWords: getHeaderWords("gone"), requiredWords: getHeaderWords("answer"), forbiddenWords: getHeaderWords("wrong"), expectedTools: getHeaderWords("call"), argumentPatterns: header["arguments"],
	}
	if parts := strings.Split(path.Base(name), "-"); len(parts) == 3 {
		t.Language, t.Kind, t.Level = parts[0], parts[1], parts[2]
	}
	for _, file := range archive.Files {
		switch directory, rest, _ := strings.Cut(file.Name, "/"); {
		case directory == "check":
			t.hiddenTests[rest] = string(file.Data)
		case directory == "solution":
			t.solution[rest] = string(file.Data)
		case strings.HasPrefix(directory, "mutant-"):
			t.mutants[directory] = t.mutants[directory].mergeFiles(fileTree{rest: string(file.Data)})
		default:
			t.initialFiles[file.Name] = string(file.Data)
		}
	}
	return t
}

// mergeFiles returns a copy of f with the files of overlay added or replaced.
func (f fileTree) mergeFiles(overlay fileTree) fileTree {
	merged := fileTree{}
	maps.Copy(merged, f)
	maps.Copy(merged, overlay)
	return merged
}

func (f fileTree) writeFiles(directory string) error {
	for name, content := range f {
		file := filepath.Join(directory, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// readFiles reads the files in directory. It skips symlinks, hidden files
// (where agents store their state), caches and files larger than maxFileBytes.
func readFiles(directory string) (fileTree, error) {
	const maxFileBytes = 1 << 20
	files, tree := fileTree{}, os.DirFS(directory)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		isHidden := strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHidden || entry.Name() == "__pycache__") {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || isHidden || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files[name] = string(data)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return files, nil // the agent removed its working directory
	}
	if err != nil {
		return nil, fmt.Errorf("reading the agent's files: %w", err)
	}
	return files, nil
}
