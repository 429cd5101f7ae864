package gitops

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// ListCleanFilters returns the names of the configured filter drivers that have a clean command.
func (r *Repo) ListCleanFilters() (drivers []string, err error) {
	out, err := r.RunGit("config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|process)$`)
	if HasExitCode(err, 1) {
		return nil, nil
	}
	for _, key := range SplitRecords(out) {
		drivers = append(drivers, key[len("filter."):strings.LastIndexByte(key, '.')])
	}
	return slices.Compact(slices.Sorted(slices.Values(drivers))), err
}

// ListFilteredPaths returns the elements of paths whose filter attribute is one of drivers.
func (r *Repo) ListFilteredPaths(drivers, paths []string) (filtered []string, err error) {
	if len(drivers) == 0 || len(paths) == 0 {
		return nil, nil
	}
	cmd := r.NewCommand(context.Background(), "check-attr", "-z", "--stdin", "filter")
	cmd.Stdin = strings.NewReader(strings.Join(paths, "\x00") + "\x00")
	out, err := CaptureOutput(cmd)
	for record := range slices.Chunk(strings.Split(out, "\x00"), 3) { // path, attribute, value
		if len(record) == 3 && slices.Contains(drivers, record[2]) {
			filtered = append(filtered, record[0])
		}
	}
	return filtered, err
}

// ListVerbatimPaths returns the set of tracked paths whose bytes equal their blob, without reading them: the index's stat
// data is current, no filter, ident or encoding applies, and the size is the blob's, which excludes line-ending conversion.
// sizes has the size on disk of each element of files.
func (r *Repo) ListVerbatimPaths(files []TrackedFile, sizes []int64) (map[string]bool, error) {
	var stale, unconverted, out string
	var reads errgroup.Group
	reads.Go(func() (err error) {
		stale, err = r.RunGit("-c", "core.trustctime=true", "-c", "core.checkStat=default", "-c", "core.fsmonitor=false",
			"diff-files", "--name-only", "-z", "--ignore-submodules=all")
		return err
	})
	reads.Go(func() (err error) {
		unconverted, err = r.RunGit("--no-literal-pathspecs", "ls-files", "-z", "--", ":(attr:!filter !ident !working-tree-encoding)")
		return err
	})
	reads.Go(func() (err error) {
		var input strings.Builder
		for _, file := range files {
			input.WriteString(file.ID.String() + "\n")
		}
		cmd := r.NewCommand(context.Background(), "cat-file", "--buffer", "--batch-check=%(objectsize)")
		cmd.Stdin = strings.NewReader(input.String())
		out, err = CaptureOutput(cmd)
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	isCandidate := make(map[string]bool, len(files))
	for _, path := range SplitRecords(unconverted) {
		isCandidate[path] = true
	}
	for _, path := range SplitRecords(stale) {
		delete(isCandidate, path)
	}
	isVerbatim := make(map[string]bool, len(files))
	for i, blobSize := range strings.Split(out, "\n") {
		if i < len(files) && isCandidate[files[i].Path] && blobSize == strconv.FormatInt(sizes[i], 10) {
			isVerbatim[files[i].Path] = true
		}
	}
	return isVerbatim, nil
}
