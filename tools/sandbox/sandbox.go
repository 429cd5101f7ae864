// Package sandbox isolates a command: no network except a private loopback interface, no
// access to other processes' sockets, and writes only where a Policy allows them.
package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Policy lists the paths that a sandboxed command may write. Temporary and cache directories are always writable.
type Policy struct {
	Writable []string
	ReadOnly []string // takes precedence over Writable

	// Pinned is set by resolvePaths. These paths cannot be renamed or removed; otherwise
	// a read-only path would move away with its parent, and the command could recreate it.
	Pinned []string
}

// resolvePaths adds the temporary and cache directories, resolves symlinks and drops nonexistent paths.
func (p Policy) resolvePaths() Policy {
	writable := []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"}
	if cache, err := os.UserCacheDir(); err == nil {
		_ = os.MkdirAll(cache, 0o700) // the sandboxed command cannot create it; on failure it is dropped below
		writable = append(writable, cache)
	}
	for _, name := range []string{"GOCACHE", "GOTMPDIR", "CARGO_TARGET_DIR", "CCACHE_DIR", "npm_config_cache"} {
		writable = append(writable, os.Getenv(name))
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, directory := range []string{".npm", ".ccache", ".cargo/registry", ".gradle/caches"} {
			writable = append(writable, filepath.Join(home, directory))
		}
	}
	writable = resolveExistingPaths(append(writable, p.Writable...))
	return Policy{Writable: writable, ReadOnly: resolveExistingPaths(p.ReadOnly), Pinned: listPinnedPaths(p.ReadOnly, writable)}
}

// AllowsCreating reports whether a command could create path, which must have no symlinks.
func (p Policy) AllowsCreating(path string) bool {
	resolved := p.resolvePaths()
	containsPath := func(root string) bool { return strings.HasPrefix(path, root+string(filepath.Separator)) }
	return slices.ContainsFunc(resolved.Writable, containsPath) && !slices.ContainsFunc(resolved.ReadOnly, containsPath)
}

// listPinnedPaths returns the directories and symlinks below writableRoots that lead to readOnlyPaths.
func listPinnedPaths(readOnlyPaths, writableRoots []string) (pinned []string) {
	for _, path := range append(resolveExistingPaths(readOnlyPaths), readOnlyPaths...) {
		for ; filepath.IsAbs(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
			parent, err := filepath.EvalSymlinks(filepath.Dir(path))
			entry := filepath.Join(parent, filepath.Base(path))
			if _, statErr := os.Lstat(entry); err == nil && statErr == nil &&
				slices.ContainsFunc(writableRoots, func(root string) bool { return strings.HasPrefix(entry, root+string(filepath.Separator)) }) {
				pinned = append(pinned, entry)
			}
		}
	}
	slices.Sort(pinned)
	return slices.Compact(pinned)
}

// resolveExistingPaths returns the real paths of the existing elements of paths, sorted with parents first.
func resolveExistingPaths(paths []string) []string {
	var resolvedPaths []string
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(resolved) {
			resolvedPaths = append(resolvedPaths, resolved)
		}
	}
	slices.Sort(resolvedPaths)
	return slices.Compact(resolvedPaths)
}

var getDenialPattern = sync.OnceValue(func() *regexp.Regexp {
	// Error codes are whole, upper-case words: ENOTFOUND also occurs inside ModuleNotFoundError.
	return regexp.MustCompile(`\b(EROFS|ENETUNREACH|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|UnknownHostException)\b` +
		`|(?i:cannot sandbox|read-only file system|operation not permitted|network is unreachable` +
		`|(could not|couldn't|unable to) resolve (host|proxy|address)|(temporary )?failure resolving '` +
		`|failure in name resolution|name or service not known|nodename nor servname|no such host|failed to lookup address` +
		`|connection refused|(failed to|couldn't|could not|cannot) connect to\b` +
		`|\b(connect|sock|socket)\b.*permission denied|permission denied.*\b(connect|sock|socket)\b)`)
})

// HasDenialMessage reports whether the output of a failed command suggests that the sandbox caused the failure.
func HasDenialMessage(output string) bool {
	return getDenialPattern().MatchString(output)
}
