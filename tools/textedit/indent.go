package textedit

import (
	"slices"
	"strings"
)

const tabWidth = 4

// GetIndent returns the leading spaces and tabs of line.
func GetIndent(line string) string {
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// MeasureIndentWidth returns the columns of an indentation, counting tabWidth for a tab.
func MeasureIndentWidth(indent string) int {
	return len(indent) + (tabWidth-1)*strings.Count(indent, "\t")
}

func splitNonBlankLines(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
}

// detectIndentUnit returns the first indentation increase in text, or "". One space counts as comment alignment.
func detectIndentUnit(text string) string {
	previous, started := "", false
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		indent := GetIndent(line)
		if unit, isDeeper := strings.CutPrefix(indent, previous); started && isDeeper && MeasureIndentWidth(unit) > 1 {
			if unit[0] == '\t' {
				return "\t"
			}
			return unit
		}
		previous, started = indent, true
	}
	return ""
}

// reindentText converts text to the indentation of fileText. matched is the part of fileText that
// matched oldText, so the pair maps the model's indentation to the file's.
func reindentText(fileText, matched, oldText, text string) string {
	modelLines, fileLines := splitNonBlankLines(oldText), splitNonBlankLines(matched)
	if len(modelLines) != len(fileLines) {
		return text
	}
	fileUnit := detectIndentUnit(fileText)
	if fileUnit == "" {
		fileUnit = detectIndentUnit(text)
	}
	// If the model copied the relative depths correctly, it uses the file's indent unit too.
	modelUnitWidth := MeasureIndentWidth(fileUnit)
	if unit := MeasureIndentWidth(detectIndentUnit(text)); unit > 0 && (len(modelLines) == 1 || !hasSameIndentDelta(modelLines, fileLines)) {
		modelUnitWidth = unit
	}

	lines, nextIndex := strings.Split(text, "\n"), 0
	for i, line := range lines {
		content, indent := strings.TrimSpace(line), GetIndent(line)
		if content == "" {
			continue
		}
		unchangedIndex := slices.IndexFunc(modelLines[nextIndex:], func(modelLine string) bool {
			return strings.TrimSpace(modelLine) == content && GetIndent(modelLine) == indent
		})
		if unchangedIndex >= 0 {
			lines[i] = fileLines[nextIndex+unchangedIndex]
			nextIndex += unchangedIndex + 1
			continue
		}
		// The reference is the old line with the nearest depth; ties go to the line that this one replaces.
		getDistance := func(j int) int { return MeasureIndentWidth(indent) - MeasureIndentWidth(GetIndent(modelLines[j])) }
		referenceIndex := min(nextIndex, len(modelLines)-1)
		for j := len(modelLines) - 1; j >= 0; j-- {
			if getAbsoluteValue(getDistance(j)) < getAbsoluteValue(getDistance(referenceIndex)) {
				referenceIndex = j
			}
		}
		lines[i] = shiftIndent(GetIndent(fileLines[referenceIndex]), getDistance(referenceIndex), modelUnitWidth, fileUnit) + line[len(indent):]
	}
	return strings.Join(lines, "\n")
}

// hasSameIndentDelta reports whether the last indentation change in fileLines has the same width in modelLines.
func hasSameIndentDelta(modelLines, fileLines []string) bool {
	for j := len(fileLines) - 1; j > 0; j-- {
		if delta := MeasureIndentWidth(GetIndent(fileLines[j])) - MeasureIndentWidth(GetIndent(fileLines[j-1])); delta != 0 {
			return delta == MeasureIndentWidth(GetIndent(modelLines[j]))-MeasureIndentWidth(GetIndent(modelLines[j-1]))
		}
	}
	return false
}

// shiftIndent changes indent by distance columns, scaled from modelUnitWidth to fileUnit.
func shiftIndent(indent string, distance, modelUnitWidth int, fileUnit string) string {
	if distance == 0 {
		return indent
	}
	if modelUnitWidth > 0 {
		distance = distance/modelUnitWidth*MeasureIndentWidth(fileUnit) + distance%modelUnitWidth
	}
	width := max(MeasureIndentWidth(indent)+distance, 0)
	if fileUnit == "\t" || strings.HasPrefix(indent, "\t") {
		return strings.Repeat("\t", width/tabWidth) + strings.Repeat(" ", width%tabWidth)
	}
	return strings.Repeat(" ", width)
}

func getAbsoluteValue(n int) int {
	return max(n, -n)
}
