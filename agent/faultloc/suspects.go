package faultloc

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

var (
	changeFactors = map[changeAge]float64{0: 1, inRecentCommit: 3, inLastCommit: 8, uncommitted: 40}
	changeReasons = map[changeAge]string{inRecentCommit: "changed recently", inLastCommit: "changed in the last commit", uncommitted: "has uncommitted changes"}
)

// buildSuspects groups the weighted lines by function, and scales the scores so that those of all suspects sum to 1.
func (r *ranker) buildSuspects() (suspects []Suspect) {
	for _, filePath := range slices.Sorted(maps.Keys(r.files)) {
		file := r.files[filePath]
		var units []*syntax.Definition
		linesByUnit := map[*syntax.Definition][]int{}
		for _, line := range slices.Sorted(maps.Keys(file.weights)) {
			if file.weights[line] == 0 || !file.hasCode(line) {
				continue
			}
			unit := file.findUnit(line)
			if unit == nil {
				suspects = append(suspects, r.buildSuspect(file, nil, []int{line}))
			} else if linesByUnit[unit] = append(linesByUnit[unit], line); len(linesByUnit[unit]) == 1 {
				units = append(units, unit)
			}
		}
		for _, unit := range units {
			suspects = append(suspects, r.buildSuspect(file, unit, linesByUnit[unit]))
		}
	}
	slices.SortStableFunc(suspects, func(a, b Suspect) int { return cmp.Compare(b.Score, a.Score) })
	total := 0.0
	for _, suspect := range suspects {
		total += suspect.Score
	}
	suspects = suspects[:min(len(suspects), maxSuspects)]
	for index := range suspects {
		suspects[index].Score /= total
		for lineIndex := range suspects[index].Lines {
			suspects[index].Lines[lineIndex].Score /= total
		}
	}
	return suspects
}

// buildSuspect scores lines, which are those of unit. If unit is nil, the suspect is one line.
func (r *ranker) buildSuspect(file *sourceFile, unit *syntax.Definition, lines []int) Suspect {
	suspect := Suspect{Path: file.Path, Name: fmt.Sprintf("line %d", lines[0]), FirstLine: lines[0], LastLine: lines[0]}
	similarity, headerEnd := 0.0, 0
	if unit != nil {
		suspect.FirstLine, suspect.LastLine = unit.GetLineRange()
		if suspect.Name = unit.GetQualifiedName(); !unit.IsNamed() {
			suspect.Name = textedit.TruncateLine(strings.TrimSpace(file.getLine(suspect.FirstLine)), 60)
		}
		name := unit.Name
		if strings.HasPrefix(name, "__") || name == "constructor" {
			name = strings.TrimSuffix(suspect.Name, name)
		}
		similarity = getStemShare(name, r.nameStems)
		if unit.Kind == syntax.KindFunction && unit.HasBody() && suspect.LastLine > suspect.FirstLine {
			headerEnd = file.GetLineNumber(unit.Body.Start)
		}
	}
	frameWeight, age := 0.0, r.changes[file.Path][wholeFile]
	for line := suspect.FirstLine; line <= suspect.LastLine; line++ {
		if frame := (repomap.Frame{Path: file.Path, Line: line}); r.frameWeights[frame] > 0 && file.findUnit(line) == unit {
			frameWeight += r.frameWeights[frame]
		}
		age = max(age, r.changes[file.Path][line])
	}
	callWeight := r.callWeights[repomap.Frame{Path: file.Path, Line: suspect.FirstLine}]
	factor := (1 + frameBonus*min(frameWeight, 1)) * (1 + callBonus*callWeight) * (1 + nameBonus*similarity*similarity) *
		(1 + fileNameBonus*getStemShare(strings.TrimSuffix(path.Base(file.Path), path.Ext(file.Path)), r.nameStems)) *
		math.Pow(float64(len(lines)), -sizeExponent)
	for _, line := range lines {
		lineAge := max(r.changes[file.Path][line], r.changes[file.Path][wholeFile])
		score := file.weights[line] * factor * r.getLineFactor(file, line, line <= headerEnd) * math.Sqrt(changeFactors[age]*changeFactors[lineAge])
		suspect.Lines, suspect.Score = append(suspect.Lines, Line{file.Path, line, score}), suspect.Score+score
	}
	slices.SortStableFunc(suspect.Lines, func(a, b Line) int { return cmp.Compare(b.Score, a.Score) })

	var reasons []string
	for _, reason := range []struct {
		isTrue bool
		text   string
	}{{true, r.describeCoverage(suspect.Lines[0])}, {frameWeight > 0, "in the stack trace"}, {true, changeReasons[age]},
		{callWeight > 0.5, "called by the test"}, {similarity > 0.5, "named like the test"}} {
		if reason.isTrue && reason.text != "" {
			reasons = append(reasons, reason.text)
		}
	}
	suspect.Reason = cmp.Or(strings.Join(reasons, "; "), "used by code that the test reaches")
	return suspect
}

// getLineFactor returns how much likelier line is than the other lines of its function with the same coverage.
func (r *ranker) getLineFactor(file *sourceFile, line int, isHeader bool) float64 {
	text := file.getLine(line)
	factor := (1 + frameLineBonus*r.frameWeights[repomap.Frame{Path: file.Path, Line: line}]) * (1 + textBonus*getStemShare(text, r.textStems))
	switch {
	case isHeader:
		return factor * headerFactor
	case getLogicPattern().MatchString(text):
		return factor * logicFactor
	}
	return factor
}

// getStemShare returns the share of the words of text that are in stems.
func getStemShare(text string, stems map[string]bool) float64 {
	words, sharedCount := repomap.ListStems(text), 0
	for _, word := range words {
		if stems[word] {
			sharedCount++
		}
	}
	return float64(sharedCount) / float64(max(len(words), 1))
}

func (r *ranker) describeCoverage(line Line) string {
	failedCount, passedCount := r.spectrum.countTests(r.spectrum.tests[line.Path][line.Number], nil)
	if failedCount == 0 {
		return ""
	}
	return fmt.Sprintf("run by %d of %d failing and %d of %d passing tests", failedCount, r.spectrum.failingCount, passedCount, r.spectrum.passingCount)
}
