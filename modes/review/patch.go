package review

import (
	"fmt"
	"strconv"
	"strings"

	"miniclaude/gitops"
)

// A diffLine is one line of a diff.
type diffLine struct {
	sign    byte // '+', '-' or ' '
	line    int  // line number in the new version; for a removed line, that of the following line
	oldLine int  // line number in the old version; removed lines only
	text    string
}

func (r diffLine) isChanged() bool { return r.sign != ' ' }

// A changedFile is one path in the diff.
type changedFile struct {
	path, oldPath string
	oldID, newID  string // oldID is "" for a new file; both are "" if only the name or mode changed
	mode          string
	deleted       bool
	unmerged      bool       // the index has conflict stages
	needsDiff     bool       // untracked, or binary according to git (includes UTF-16 and "-diff" files)
	changes       []diffLine // the added and removed lines, in order

	allowed, generated, vendored bool     // from .gitattributes
	lines                        []string // the new version, with secrets masked
	before, after                string   // both versions, not masked; "" if the file is skipped or has conflict markers
}

// parsePatch parses the output of git's diff plumbing, with the default prefixes
// and any amount of context. Line text is loaded later from the full file
// versions, so that multi-line secrets can be masked.
func parsePatch(patch string) ([]*changedFile, error) {
	var files []*changedFile
	var current *changedFile
	for patch != "" {
		var line string
		var err error
		line, patch, _ = strings.Cut(patch, "\n")
		if names, ok := strings.CutPrefix(line, "diff --git "); ok {
			// Both paths are equal unless a "rename" header follows.
			name := strings.TrimPrefix(gitops.UnquotePath(names[min(len(names), len(names)/2+1):]), "b/")
			current = &changedFile{path: name, oldPath: name}
			files = append(files, current)
		} else if name, ok := strings.CutPrefix(line, "* Unmerged path "); ok {
			files = append(files, &changedFile{path: name, unmerged: true})
		} else if current == nil {
			return nil, fmt.Errorf("cannot parse git's diff at %q", line)
		} else if strings.HasPrefix(line, "@@ ") {
			if patch, err = current.readHunk(line, patch); err != nil {
				return nil, err
			}
		} else {
			current.readHeader(line)
		}
	}
	return files, nil
}

func (f *changedFile) readHeader(line string) {
	if name, ok := strings.CutPrefix(line, "rename from "); ok {
		f.oldPath = gitops.UnquotePath(name)
	} else if name, ok := strings.CutPrefix(line, "rename to "); ok {
		f.path = gitops.UnquotePath(name)
	} else if mode, ok := strings.CutPrefix(line, "new file mode "); ok {
		f.mode = mode
	} else if mode, ok := strings.CutPrefix(line, "new mode "); ok {
		f.mode = mode
	} else if ids, ok := strings.CutPrefix(line, "index "); ok {
		ids, mode, hasMode := strings.Cut(ids, " ")
		if hasMode {
			f.mode = mode
		}
		f.oldID, f.newID, _ = strings.Cut(ids, "..")
		if strings.Trim(f.oldID, "0") == "" {
			f.oldID = ""
		}
	}
	f.deleted = f.deleted || strings.HasPrefix(line, "deleted file mode ")
	f.needsDiff = f.needsDiff || strings.HasPrefix(line, "Binary files ")
}

// readHunk consumes the number of lines that header declares, so content that
// resembles a header is not parsed as one. It returns the rest of patch.
func (f *changedFile) readHunk(header, patch string) (string, error) {
	parseErr := fmt.Errorf("cannot parse git's diff of %s at %q", f.path, header)
	fields := strings.Fields(header)
	if len(fields) < 3 {
		return "", parseErr
	}
	oldLine, oldRemaining, oldOK := parseHunkRange(fields[1])
	newLine, newRemaining, newOK := parseHunkRange(fields[2])
	if !oldOK || !newOK {
		return "", parseErr
	}
	if newRemaining == 0 {
		newLine++ // an empty range uses the number of the preceding line
	}
	for oldRemaining > 0 || newRemaining > 0 {
		if patch == "" {
			return "", parseErr
		}
		var line string
		line, patch, _ = strings.Cut(patch, "\n")
		switch {
		case line == "" || line[0] == ' ': // diff.suppressBlankEmpty drops the space
			oldRemaining, oldLine = oldRemaining-1, oldLine+1
			newRemaining, newLine = newRemaining-1, newLine+1
		case line[0] == '-':
			f.changes = append(f.changes, diffLine{sign: '-', line: newLine, oldLine: oldLine})
			oldRemaining, oldLine = oldRemaining-1, oldLine+1
		case line[0] == '+':
			f.changes = append(f.changes, diffLine{sign: '+', line: newLine})
			newRemaining, newLine = newRemaining-1, newLine+1
		case line[0] != '\\':
			return "", parseErr
		}
	}
	return patch, nil
}

// parseHunkRange parses "-12,3" or "+7".
func parseHunkRange(span string) (start, count int, ok bool) {
	first, length, hasLength := strings.Cut(span[1:], ",")
	if !hasLength {
		length = "1"
	}
	from, startErr := strconv.ParseUint(first, 10, 30)
	lines, countErr := strconv.ParseUint(length, 10, 30)
	return int(from), int(lines), startErr == nil && countErr == nil && (from > 0 || lines == 0)
}
