package session

import (
	"os"
	"slices"
	"time"

	"miniclaude/gitops"
)

// While a call runs, the modification time of callFile is renewed every heartbeatInterval.
// After a crash, a file modified more than heartbeatTolerance after it was not written by the call.
const (
	heartbeatInterval  = time.Second
	heartbeatTolerance = 10 * time.Second
)

// runWithHeartbeat calls run, and renews the modification time of callFile until it returns.
func runWithHeartbeat(r *gitops.Repo, run func()) {
	ticker, done := time.NewTicker(heartbeatInterval), make(chan struct{})
	defer ticker.Stop()
	defer close(done)
	go func() {
		for {
			select {
			case <-ticker.C:
				_ = os.Chtimes(r.GetStatePath(callFile), time.Time{}, time.Now()) // on failure, recovery commits fewer files and loses none
			case <-done:
				return
			}
		}
	}()
	run()
}

// dropLaterEdits returns paths without the files that were modified after the interrupted call had ended,
// which stay the user's. The call may have changed them too, so their earlier versions are preserved.
func (c *comparison) dropLaterEdits(paths []string) ([]string, error) {
	cutoff := statPath(c.repo.GetStatePath(callFile)).modTime + heartbeatTolerance.Nanoseconds()
	isLaterEdit := func(name string) bool {
		metadata := statPath(c.repo.GetAbsolutePath(name))
		return metadata.isFile() && metadata.modTime > cutoff
	}
	var callPaths, laterPaths []string
	for _, name := range paths {
		if isLaterEdit(name) {
			laterPaths = append(laterPaths, name)
		} else {
			callPaths = append(callPaths, name)
		}
	}
	if len(laterPaths) > 0 {
		c.notices = append(c.notices, "left uncommitted, because it was modified after the interrupted call: "+c.session.formatRelativePaths(laterPaths...))
	}
	if err := c.preserveUserVersions(laterPaths, "had uncommitted changes before the interrupted call"); err != nil {
		return nil, err
	}
	all := c.excludedChanges
	c.excludedChanges = slices.DeleteFunc(slices.Clone(all), func(change excludedChange) bool { return !isLaterEdit(string(change.before.Path)) })
	_, err := c.storeExcludedChanges(false)
	c.excludedChanges = slices.DeleteFunc(all, func(change excludedChange) bool { return isLaterEdit(string(change.before.Path)) })
	return callPaths, err
}
