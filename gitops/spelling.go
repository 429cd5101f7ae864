package gitops

import (
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// FoldPath returns a key that is equal for paths that differ only in case or Unicode normalisation form.
func FoldPath(name string) string {
	if !strings.ContainsFunc(name, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return cases.Fold().String(norm.NFD.String(name))
}

// GetDiskSpelling returns name with each existing component spelled as its directory entry is.
// The result differs from name only on a file system that ignores case or normalisation.
func (r *Repo) GetDiskSpelling(name string) string {
	resolved := ""
	for component := range strings.SplitSeq(name, "/") {
		if _, err := os.Lstat(r.GetAbsolutePath(path.Join(resolved, component))); err == nil {
			component = findDirectoryEntry(r.GetAbsolutePath(resolved), component)
		}
		resolved = path.Join(resolved, component)
	}
	return resolved
}

// GetCanonicalSpelling returns name with each existing component spelled as it is in the index, or else in its directory.
func (r *Repo) GetCanonicalSpelling(name string) string {
	if !r.hasAlternateSpelling(name) {
		return name
	}
	spelling := r.GetDiskSpelling(name)
	if runtime.GOOS == "darwin" {
		spelling = norm.NFC.String(spelling) // as git reports it there
	}
	if _, err := r.GetObjectSize("HEAD:" + spelling); err == nil || !r.IsRepository() {
		return spelling // the common case, which needs no subprocess
	}
	out, _ := r.RunGit("ls-files", "-z") // on failure, the checkpoint reports the cause
	tracked := SplitRecords(out)
	// The longest prefix of the path that the index has in some spelling takes that spelling.
	components := strings.Split(spelling, "/")
	for count := len(components); count > 0; count-- {
		prefix, suffix := path.Join(components[:count]...), path.Join(components[count:]...)
		if slices.ContainsFunc(tracked, func(candidate string) bool { return strings.HasPrefix(candidate+"/", prefix+"/") }) {
			return spelling
		}
		key := FoldPath(prefix) + "/"
		for _, candidate := range tracked {
			if strings.HasPrefix(FoldPath(candidate)+"/", key) {
				if indexed := path.Join(strings.Split(candidate, "/")[:count]...); r.GetDiskSpelling(indexed) == r.GetDiskSpelling(prefix) {
					return path.Join(indexed, suffix)
				}
			}
		}
	}
	return spelling
}

// hasAlternateSpelling reports whether an existing component of name also exists in another case or normalisation form.
func (r *Repo) hasAlternateSpelling(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		component := path.Base(name)
		for _, alternate := range []string{strings.ToUpper(component), strings.ToLower(component), norm.NFC.String(component), norm.NFD.String(component)} {
			if alternate == component {
				continue
			}
			if _, err := os.Lstat(r.GetAbsolutePath(path.Join(path.Dir(name), alternate))); err == nil {
				return true
			}
		}
	}
	return false
}

// findDirectoryEntry returns the entry of directory that name refers to, or name if there is none.
func findDirectoryEntry(directory, name string) string {
	file, err := os.Open(directory)
	if err != nil {
		return name
	}
	defer file.Close()
	entries, _ := file.Readdirnames(-1) // a partial list may still contain the entry
	if slices.Contains(entries, name) {
		return name
	}
	key := FoldPath(name)
	if index := slices.IndexFunc(entries, func(entry string) bool { return FoldPath(entry) == key }); index >= 0 {
		return entries[index]
	}
	return name
}

// RenameCase renames source to destination, another spelling of the same directory entry. It uses an
// intermediate name, because Linux treats the direct rename as one between hard links and does nothing.
func (r *Repo) RenameCase(source, destination string) error {
	intermediate := r.GetAbsolutePath(source + ".miniclaude-rename")
	if _, err := os.Lstat(intermediate); err == nil {
		return &os.LinkError{Op: "rename", Old: source, New: intermediate, Err: os.ErrExist}
	}
	if err := os.Rename(r.GetAbsolutePath(source), intermediate); err != nil {
		return err
	}
	return os.Rename(intermediate, r.GetAbsolutePath(destination))
}
