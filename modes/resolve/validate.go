package resolve

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

func getOurs(c *Conflict) []string   { return c.Ours }
func getTheirs(c *Conflict) []string { return c.Theirs }

// findDefect returns the syntax error that the present resolutions cause, or the definition
// that they duplicate. Unresolved conflicts count as ours, or failing that as theirs.
func (f *File) findDefect() error {
	defect := f.findDefectWith(getOurs)
	if defect != nil && f.countUnresolved() > 0 {
		return f.findDefectWith(getTheirs)
	}
	return defect
}

func (f *File) findDefectWith(getSide func(*Conflict) []string) error {
	source, spans := f.buildSource(func(c *Conflict) []string {
		if c.Resolution != nil {
			return c.Resolution.Lines
		}
		return getSide(c)
	})
	merged := f.parseSource(source)
	defer merged.Close()
	counts := countIdentities(merged)
	duplicates := slices.DeleteFunc(listDefinitions(merged), func(d *syntax.Definition) bool {
		return counts[getIdentity(d)] == 1 || isRepeatable(d) ||
			!slices.ContainsFunc(f.Conflicts, func(c *Conflict) bool { return c.Resolution != nil && spans[c].Contains(d.HeaderStart) })
	})
	findNewError := func(source string) *syntax.Error {
		other := merged.Reparse(source)
		defer other.Close()
		return merged.FindErrorNotIn(other)
	}
	if len(merged.ListErrors()) > 0 {
		err := findNewError(joinItems(f.stages.Ours))
		if err != nil && findNewError(joinItems(f.stages.Theirs)) != nil {
			// An error that is there with either side is one of the user's unfinished edits.
			withOurs, _ := f.buildSource(getOurs)
			withTheirs, _ := f.buildSource(getTheirs)
			if f.countUnresolved() == 0 || findNewError(withOurs) != nil || findNewError(withTheirs) != nil {
				return fmt.Errorf("the result does not parse: %s", err.Message)
			}
		}
	}
	for _, lines := range [][]string{f.stages.Ours, f.stages.Theirs} {
		if len(duplicates) == 0 {
			break
		}
		side := merged.Reparse(joinItems(lines))
		sideCounts := countIdentities(side)
		side.Close()
		duplicates = slices.DeleteFunc(duplicates, func(d *syntax.Definition) bool { return sideCounts[getIdentity(d)] >= counts[getIdentity(d)] })
	}
	if len(duplicates) > 0 {
		return fmt.Errorf("the result defines %s twice", duplicates[0].GetQualifiedName())
	}
	return nil
}

// isRepeatable reports whether a file may have several definitions of that name.
func isRepeatable(d *syntax.Definition) bool {
	return strings.Trim(d.Name, "_") == "" || d.Name == "init" && d.Kind == syntax.KindFunction && d.Receiver == "" && d.GetScope() == nil
}

// validateResolution returns why resolution cannot be that of c, or nil.
func (f *File) validateResolution(c *Conflict, resolution Resolution) error {
	if _, ok := f.splitResolution(c, resolution.Lines); !ok {
		return errors.New("the result changes lines outside the markers")
	}
	previous := c.Resolution
	defer func() { c.Resolution = previous }()
	c.Resolution = &resolution
	return f.findDefect()
}

func (f *File) countUnresolved() (count int) {
	for _, c := range f.Conflicts {
		if c.Resolution == nil {
			count++
		}
	}
	return count
}
