package session

import (
	"slices"

	"miniclaude/gitops"
)

// DiffRange is a pair of synthetic commits that differ only by the agent's changes.
type DiffRange struct{ From, To gitops.ID }

// GetDiffRanges returns the changes of the session, or of its last turn, excluding the user's snapshots and
// commits. There is one range unless the user rewrote agent lines that the agent then changed again.
func (s *Session) GetDiffRanges(lastTurn bool) ([]DiffRange, error) {
	steps, err := s.LoadSteps(Selection{All: !lastTurn, Turn: true}.shouldInclude)
	if len(steps) == 0 {
		return nil, err
	}
	objects := s.repo.NewObjectStore()
	changesByPath := map[string][]gitops.Change{}
	for _, step := range slices.Backward(steps) {
		for _, f := range step.Files {
			if name := string(f.Path); f.From != f.To && !slices.Contains(s.Reverted, step.Entry) {
				if changesByPath[name], err = appendChange(objects, changesByPath[name], gitops.Change{Path: name, From: f.From, To: f.To}); err != nil {
					return nil, err
				}
			}
		}
	}
	tip, err := objects.ResolveTree(s.Tip)
	omitReleased := func(entry gitops.Entry) gitops.Entry {
		if s.isReleased(entry) {
			return gitops.Entry{}
		}
		return entry
	}
	var ranges []DiffRange
	for err == nil {
		from, to := map[string]gitops.Entry{}, map[string]gitops.Entry{}
		for name, changes := range changesByPath {
			if len(ranges) < len(changes) {
				from[name], to[name] = omitReleased(changes[len(ranges)].From), omitReleased(changes[len(ranges)].To)
			}
		}
		if len(from) == 0 {
			return ranges, objects.Flush()
		}
		var diffRange DiffRange
		if _, diffRange.From, err = commitEdits(objects, tip, from, "miniclaude: without the agent's changes", gitops.ID{}); err == nil {
			_, diffRange.To, err = commitEdits(objects, tip, to, "miniclaude: "+s.Title, diffRange.From)
		}
		ranges = append(ranges, diffRange)
	}
	return nil, err
}

// appendChange merges next into the last change, treating intervening user edits as part of the base.
func appendChange(objects *gitops.ObjectStore, changes []gitops.Change, next gitops.Change) ([]gitops.Change, error) {
	if len(changes) == 0 {
		return []gitops.Change{next}, nil
	}
	last := &changes[len(changes)-1]
	from, err := objects.MergeFile(next.Path, last.To, last.From, next.From)
	if gitops.IsConflict(err) {
		return append(changes, next), nil
	}
	last.From, last.To = from, next.To
	return changes, err
}

// ListSnapshottedPaths returns the paths whose uncommitted changes are saved in a step that is neither undone nor landed.
func (s *Session) ListSnapshottedPaths() (paths []string, err error) {
	if s.LandedOn != "" {
		return nil, nil
	}
	steps, err := s.loadStepsWithUserChanges()
	for _, step := range steps {
		for _, f := range step.Files {
			if f.HasUserChanges() {
				paths = append(paths, string(f.Path))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}

// loadStepsWithUserChanges loads only the steps that saved uncommitted changes.
func (s *Session) loadStepsWithUserChanges() (steps []Step, err error) {
	for entry := s.LastUserChangeEntry; entry != 0; {
		step, err := s.loadStep(entry)
		if err != nil {
			return nil, err
		}
		steps, entry = append(steps, step), step.PreviousUserChangeEntry
	}
	return steps, nil
}
