package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// A Section is one table of facts. Terminal output, Markdown and the model's
// prompt are all rendered from the same sections.
type Section struct {
	Title           string
	Header          []string // nil for a list of labelled values
	Rows            []Row
	OmittedRowCount int // number of rows omitted
}

// A Row is a table row. Share, from 0 to 1, is its bar length in a chart.
type Row struct {
	Cells []string
	Share float64
}

// BuildSections formats the facts as tables of at most limit rows each.
func (f *Facts) BuildSections(limit int) []Section {
	sections := []Section{
		f.buildRiskSection(),
		buildSizeSection("Languages", "language", f.Languages),
		f.buildTreeSection(limit),
		f.buildManifestSection(),
	}
	if h := f.History; h != nil {
		sections = append(sections, buildActivitySection("Hotspots", "file", h.Hotspots), h.buildCoChangeSection(),
			buildActivitySection("Ownership", "directory", h.Owners))
	}
	sections = slices.DeleteFunc(sections, func(s Section) bool { return len(s.Rows) == 0 })
	for i := range sections {
		if s := &sections[i]; len(s.Rows) > limit {
			s.Rows, s.OmittedRowCount = s.Rows[:limit], len(s.Rows)-limit
		}
	}
	return append([]Section{f.buildOverviewSection()}, sections...)
}

func (s *Section) addRow(share float64, cells ...string) { s.Rows = append(s.Rows, Row{cells, share}) }

func formatNumber(n int) string { return humanize.Comma(int64(n)) }

func (f *Facts) buildOverviewSection() Section {
	var tests, licenses []string
	for _, t := range f.Tests {
		tests = append(tests, english.Plural(t.Files, "file", "")+" in "+t.Name)
	}
	for _, l := range f.Licenses {
		licenses = append(licenses, fmt.Sprintf("%s (%s)", cmp.Or(l.Name, "unrecognised"), l.Path))
	}
	s := Section{Title: "Overview"}
	for _, row := range [][]string{
		{"size", fmt.Sprintf("%s, %s, %s", english.Plural(f.Total.Files, "file", ""), english.Plural(f.Total.Lines, "line", ""), humanize.IBytes(uint64(f.Total.Bytes)))},
		{"readme", f.Readme.Path},
		{"licence", formatShortList(licenses)},
		{"entry points", formatShortList(f.EntryPoints)},
		{"tests", formatShortList(tests)},
		{"CI", formatShortList(f.CI)},
		{"memory file", f.Memory},
	} {
		s.addRow(0, row[0], cmp.Or(row[1], "none found"))
	}
	if h := f.History; h != nil {
		s.addRow(0, "history", fmt.Sprintf("%s by %s, %s to %s", english.Plural(h.Commits, "commit", ""), english.Plural(len(h.Authors), "author", ""), h.From, h.To))
		s.addRow(0, "note", fmt.Sprintf("history is read up to the newest %s commits, without merges", formatNumber(h.Limit)))
		if h.Shallow {
			s.addRow(0, "note", "this clone is shallow, so older commits are missing")
		}
	}
	for _, note := range f.Notes {
		s.addRow(0, "note", note)
	}
	return s
}

func (f *Facts) buildRiskSection() Section {
	s := Section{Title: "Risks"}
	for _, r := range f.Risks {
		if r.Line > 0 {
			r.Path += fmt.Sprint(":", r.Line)
		}
		s.addRow(0, r.Severity, r.Path, r.Message)
	}
	if len(f.Risks) == 0 {
		s.addRow(0, "none found")
	} else {
		s.Header = []string{"severity", "where", "what"}
	}
	return s
}

// buildSizeSection requires sizes to be sorted in descending order.
func buildSizeSection(title, label string, sizes []Size) Section {
	s := Section{Title: title, Header: []string{label, "files", "lines", "size"}}
	for _, size := range sizes {
		s.addRow(float64(size.Lines)/float64(max(sizes[0].Lines, 1)), size.Name, formatNumber(size.Files), formatNumber(size.Lines), humanize.IBytes(uint64(size.Bytes)))
	}
	return s
}

// buildTreeSection lists top-level directories, then fills the remaining rows with their largest subdirectories.
func (f *Facts) buildTreeSection(limit int) Section {
	var parents, children, tree []Size
	for _, directory := range f.Tree {
		if directory.Name == getTopLevelDirectory(directory.Name) {
			parents = append(parents, directory)
		} else {
			children = append(children, directory)
		}
	}
	children = children[:min(len(children), max(limit-len(parents), 0))]
	for _, parent := range parents {
		tree = append(tree, parent)
		for _, child := range children {
			if getTopLevelDirectory(child.Name) == parent.Name {
				tree = append(tree, child)
			}
		}
	}
	return buildSizeSection("Tree", "directory", tree)
}

func (f *Facts) buildManifestSection() Section {
	s := Section{Title: "Manifests", Header: []string{"manifest", "dependencies"}}
	for _, m := range f.Manifests {
		byScope := map[string][]string{}
		for _, d := range m.Dependencies {
			byScope[d.Scope] = append(byScope[d.Scope], d.Name)
		}
		parts := []string{formatShortList(slices.Compact(byScope[scopeRuntime]))}
		for _, scope := range []string{scopeOptional, scopeDev, scopeIndirect} {
			if names := slices.Compact(byScope[scope]); len(names) > 0 {
				parts = append(parts, fmt.Sprint(len(names), " ", scope))
			}
		}
		if m.Error != "" {
			parts = append(parts, "broken")
		}
		s.addRow(0, m.Path, cmp.Or(strings.TrimPrefix(strings.Join(parts, "; "), "; "), "none"))
	}
	return s
}

func buildActivitySection(title, label string, all []Activity) Section {
	s := Section{Title: title, Header: []string{label, "commits", "authors", "most by"}}
	for _, a := range all {
		s.addRow(float64(a.Commits)/float64(all[0].Commits), a.Path, formatNumber(a.Commits), formatNumber(a.Authors),
			fmt.Sprintf("%s (%d%%)", a.Owner.Name, 100*a.Owner.Commits/a.Commits))
	}
	return s
}

func (h *History) buildCoChangeSection() Section {
	s := Section{Title: "Files that change together", Header: []string{"file", "with", "commits"}}
	for _, c := range h.CoChanges {
		s.addRow(0, c.Paths[0], c.Paths[1], fmt.Sprintf("%d of %d", c.Together, c.Either))
	}
	return s
}
