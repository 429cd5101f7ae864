package session

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// maxFilteredTextBytes limits the content of filtered files that one turn compares its transcript with. The smallest files come first.
const maxFilteredTextBytes = 16 << 20

// filteredText keeps what a clean filter hides from git, such as git-crypt's plaintext, out of the stored transcript.
type filteredText struct {
	drivers    []string // without Git LFS, whose content is pushed anyway
	isFiltered map[string]bool
	metadata   map[string]fileMetadata // of the versions that were loaded
	usedBytes  int64
}

// listFilteredFiles returns the tracked and untracked files whose filter is one of drivers.
func listFilteredFiles(r *gitops.Repo, drivers []string) ([]string, error) {
	if len(drivers) == 0 {
		return nil, nil
	}
	paths, err := r.ListFiles()
	if err != nil {
		return nil, err
	}
	return r.ListFilteredPaths(drivers, paths)
}

func listConcealingFilters(r *gitops.Repo) ([]string, error) {
	drivers, err := r.ListCleanFilters()
	return slices.DeleteFunc(drivers, func(driver string) bool { return driver == "lfs" }), err
}

// loadFiles adds to private the lines of each filtered file that its blob in HEAD lacks.
func (f *filteredText) loadFiles(private *privateText) (err error) {
	if f.drivers, err = listConcealingFilters(private.repo); err != nil {
		return err
	}
	paths, err := listFilteredFiles(private.repo, f.drivers)
	f.isFiltered, f.metadata = map[string]bool{}, map[string]fileMetadata{}
	for _, name := range paths {
		f.isFiltered[name] = true
	}
	f.reloadChangedFiles(private)
	return err
}

// reloadChangedFiles loads the known filtered files whose metadata has changed.
func (f *filteredText) reloadChangedFiles(private *privateText) {
	r := private.repo
	var changed []string
	for name, isFiltered := range f.isFiltered {
		if !isFiltered {
			continue
		}
		if current := statPath(r.GetAbsolutePath(name)); current != f.metadata[name] {
			f.metadata[name], changed = current, append(changed, name)
		}
	}
	slices.SortFunc(changed, func(a, b string) int { return cmp.Compare(f.metadata[a].size, f.metadata[b].size) })
	for _, name := range changed {
		if f.usedBytes+f.metadata[name].size > maxFilteredTextBytes {
			return
		}
		version, _ := readFileVersion(r, name)     // a tool cannot read it either
		committed, _ := r.ReadBlob("HEAD:" + name) // a new file has no blob
		isCommitted := map[string]bool{}
		for line := range strings.Lines(string(committed)) {
			isCommitted[strings.TrimSpace(line)] = true
		}
		var hidden strings.Builder
		for line := range strings.Lines(gitops.DecodeText(version.Content)) {
			if !isCommitted[strings.TrimSpace(line)] {
				hidden.WriteString(line)
			}
		}
		f.usedBytes += int64(hidden.Len())
		private.addSeenText(hidden.String())
	}
}

// addPaths looks up the filter attribute of the elements of paths that are new.
func (f *filteredText) addPaths(r *gitops.Repo, paths ...string) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		_, isKnown := f.isFiltered[name]
		return isKnown || !isInsideWorkTree(name)
	})
	filtered, err := r.ListFilteredPaths(f.drivers, paths)
	for _, name := range paths {
		f.isFiltered[name] = err != nil || slices.Contains(filtered, name)
	}
}

// prepareEvent adds to private what e writes to a filtered file. It returns e, marked private if it
// is the content of such a file, and with the context of a prompt masked, which privateText leaves alone.
func (f *filteredText) prepareEvent(private *privateText, e event.Event) event.Event {
	if len(f.drivers) == 0 {
		return e
	}
	f.addPaths(private.repo, e.Paths...)
	f.reloadChangedFiles(private)
	for _, call := range e.ToolCalls {
		var arguments struct {
			Path string `json:"path"`
		}
		_ = json.Unmarshal(call.Arguments, &arguments) // not every tool has a path
		name := private.normalizePath(arguments.Path)
		if f.addPaths(private.repo, name); !f.isFiltered[name] {
			continue
		}
		e.Private = e.Private || e.Kind == event.KindToolResult && call.Name == "read_file"
		replaceJSONStrings(call.Arguments, func(key, text string) string {
			if key != "" && key != "path" {
				private.addSeenText(text)
			}
			return text
		})
	}
	if e.Kind == event.KindPrompt {
		e.Context = private.maskSeenText(e.Context)
	}
	return e
}
