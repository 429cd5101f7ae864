package resolve

import (
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
)

// entry is one element of a list: an import, an item or a key with its value.
type entry struct {
	key  string
	text string // its lines, without the separating comma
}

// maxNeighbourCount is the number of lines on each side of a conflict that show whether a list is sorted.
const maxNeighbourCount = 2

// listStyle is the way in which a list marks its entries.
type listStyle int

const (
	styleNone   listStyle = iota
	styleImport           // import statements and checksums: the whole text is the key
	styleComma            // each entry but the last ends with a comma
	styleBullet           // each entry starts with "- " or "* "
	styleLine             // one entry on each line of a data file
)

var (
	keyPattern         = lazyregexp.Compile(`^("[^"]*"|'[^']*'|[\pL\pN_.@/-]+)\??\s*(?::(?:[^:/]|$)|[<>~!]?=| v?\d+\.)`)
	bulletPattern      = lazyregexp.Compile(`^\s*[-*+] +\S`)
	bracketListPattern = lazyregexp.Compile(`^(.*[\[{] ?)([^\[\]{}]*[^\[\]{} ])( ?[\]}].*\n)$`)
	importListPattern  = lazyregexp.Compile(`^(.*\bimport \(?)([\pL\pN_., ]*[\pL\pN_])(\)?\n)$`)
	numberPattern      = lazyregexp.Compile(`(?m)= *(\d\w*)[,;]?$`)
)

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func measureIndentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func hasBalancedBrackets(text string) bool {
	depth := 0
	for _, character := range text {
		if strings.ContainsRune("([{", character) {
			depth++
		} else if strings.ContainsRune(")]}", character) {
			if depth--; depth < 0 {
				return false
			}
		}
	}
	return depth == 0
}

// splitEntries cuts lines into entries that start at indentation. Blank lines stay with the entry above.
// It returns false unless lines consists of whole entries of style with distinct keys.
func splitEntries(lines []string, style listStyle, indentation int) (entries []entry, ok bool) {
	for _, line := range lines {
		switch last := len(entries) - 1; {
		case isBlank(line) && style != styleBullet, !isBlank(line) && measureIndentation(line) < indentation:
			return nil, false
		case last >= 0 && (isBlank(line) || measureIndentation(line) > indentation || style != styleBullet && !hasBalancedBrackets(entries[last].text)):
			entries[last].text += line
		case isBlank(line) || measureIndentation(line) > indentation:
			return nil, false
		default:
			entries = append(entries, entry{text: line})
		}
	}
	isSeen := map[string]bool{}
	for i, e := range entries {
		text, hasComma := strings.CutSuffix(e.text, ",\n")
		if style == styleComma && hasComma {
			e.text = text + "\n"
		}
		e.key = strings.TrimSpace(e.text)
		if match := keyPattern().FindStringSubmatch(e.key); match != nil && style != styleImport {
			e.key = match[1]
		}
		if isSeen[e.key] || (style == styleBullet) != bulletPattern().MatchString(e.text) || style != styleBullet && !hasBalancedBrackets(e.text) ||
			style == styleComma && !hasComma && i < len(entries)-1 {
			return nil, false
		}
		isSeen[e.key], entries[i] = true, e
	}
	return entries, true
}

// detectListStyle returns the style that the lines of v appear to have in the file at path.
func detectListStyle(path string, v Versions) listStyle {
	lines := slices.Concat(v.Ours, v.Theirs)
	language := filetype.DetectLanguage(path)
	isProse := language == "Markdown" || language == "reStructuredText"
	switch {
	case strings.HasSuffix("/"+path, "/go.sum"):
		return styleImport
	case !filetype.IsCode(path) && bulletPattern().MatchString(lines[0]):
		if len(v.Base) == 0 { // a bullet has no key by which to match its changed version
			return styleBullet
		}
	case !isProse && language != "" && slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, ",\n") }), language == "JSON":
		return styleComma
	case !isProse && !filetype.IsCode(path) && !slices.ContainsFunc(lines, func(line string) bool {
		return !keyPattern().MatchString(strings.TrimSpace(line)) && len(strings.Fields(line)) != 1
	}):
		return styleLine
	}
	return styleNone
}

// mergeList merges v as a list of entries with keys. before and after are the neighbouring
// lines, which show whether the list is sorted. It returns false if both sides changed one entry.
func mergeList(v Versions, style listStyle, before, after []string) ([]string, bool) {
	if style == styleNone || style == styleLine && len(before)+len(after)+len(v.Base) == 0 { // two versions of a new file, such as VERSION
		return nil, false
	}
	indentation := measureIndentation(slices.Concat(v.Ours, v.Theirs)[0])
	var lists [3][]entry
	var texts [3]map[string]string
	for i, lines := range [][]string{v.Base, v.Ours, v.Theirs} {
		var ok bool
		if lists[i], ok = splitEntries(lines, style, indentation); !ok {
			return nil, false
		}
		texts[i] = map[string]string{}
		for _, e := range lists[i] {
			texts[i][e.key] = e.text
		}
	}
	hasNewKey := slices.ContainsFunc(slices.Concat(lists[1], lists[2]), func(e entry) bool { return texts[0][e.key] == "" })
	for _, e := range lists[0] {
		if hasNewKey && texts[1][e.key] == "" && texts[2][e.key] == "" { // a new key may be a changed version of this entry
			return nil, false
		}
	}
	isSorted := isListSorted(lists[1], style, indentation, before, after) && isListSorted(lists[2], style, indentation, before, after)
	keys, ok := mergeKeyOrder(lists[1], lists[2], isSorted)
	if !ok {
		return nil, false
	}
	var merged []string
	for _, key := range keys {
		text, ok := gitops.MergeValue(texts[0][key], texts[1][key], texts[2][key])
		if !ok {
			return nil, false
		}
		if text != "" {
			merged = append(merged, text)
		}
	}
	if style == styleComma {
		hasComma := func(lines []string) bool { return len(lines) > 0 && strings.HasSuffix(lines[len(lines)-1], ",\n") }
		for i, text := range merged {
			if i < len(merged)-1 || hasComma(v.Ours) || hasComma(v.Theirs) {
				merged[i] = strings.TrimSuffix(text, "\n") + ",\n"
			}
		}
	}
	lines := splitLines(joinItems(merged))
	// An entry that replaces another keeps its position, which the order of the keys does not show.
	if inPosition, ok := v.mergeDisjointEdits(true); ok && !isSorted && slices.Equal(slices.Sorted(slices.Values(inPosition)), slices.Sorted(slices.Values(lines))) {
		return inPosition, true
	}
	return lines, true
}

// mergeInlineList merges one line to whose list both sides added items: the names of
// an import, or a list in square or curly brackets. Positional arguments are not merged.
func mergeInlineList(v Versions, isImport bool) ([]string, bool) {
	if len(v.Base) != 1 || len(v.Ours) != 1 || len(v.Theirs) != 1 {
		return nil, false
	}
	pattern := bracketListPattern()
	if isImport && !pattern.MatchString(v.Base[0]) {
		pattern = importListPattern()
	}
	var items [3][]string
	var head, tail string
	for i, line := range slices.Concat(v.Base, v.Ours, v.Theirs) {
		match := pattern.FindStringSubmatch(line)
		if match == nil || i > 0 && (match[1] != head || match[3] != tail) {
			return nil, false
		}
		head, tail = match[1], match[3]
		for item := range strings.SplitSeq(match[2], ", ") {
			if strings.Count(item, `"`)%2+strings.Count(item, "'")%2 > 0 { // the comma is inside a string
				return nil, false
			}
			items[i] = append(items[i], item+",\n")
		}
		if slices.ContainsFunc(computeEdits(items[0], items[i]), func(e edit) bool { return !e.isInsertion() }) {
			return nil, false
		}
	}
	merged, ok := mergeList(Versions{items[0], items[1], items[2]}, styleComma, nil, nil)
	return []string{head + strings.TrimSuffix(strings.ReplaceAll(joinItems(merged), ",\n", ", "), ", ") + tail}, ok
}

func compareKeys(a, b string) int {
	normalizeKey := func(key string) string { return strings.ToLower(strings.Trim(key, `"'`)) }
	return strings.Compare(normalizeKey(a), normalizeKey(b))
}

// isListSorted reports whether entries and the one-line entries around them are in order, and are too many for chance.
func isListSorted(entries []entry, style listStyle, indentation int, before, after []string) bool {
	const minSortedCount = 3
	entries = slices.Clone(entries)
	for i := range min(len(before), maxNeighbourCount) {
		neighbour, ok := splitEntries(before[len(before)-1-i:][:1], style, indentation)
		if !ok {
			break
		}
		entries = append(neighbour, entries...)
	}
	for i := range min(len(after), maxNeighbourCount) {
		neighbour, ok := splitEntries(after[i:i+1], style, indentation)
		if !ok {
			break
		}
		entries = append(entries, neighbour...)
	}
	return (style == styleImport || len(entries) >= minSortedCount) && slices.IsSortedFunc(entries, func(a, b entry) int { return compareKeys(a.key, b.key) })
}

// mergeKeyOrder returns the keys of both lists in an order that agrees with each. Where
// neither decides, ours come first unless isSorted. It returns false if the lists disagree.
func mergeKeyOrder(ours, theirs []entry, isSorted bool) (keys []string, ok bool) {
	counts := map[string]int{}
	for _, e := range slices.Concat(ours, theirs) {
		counts[e.key]++
	}
	for len(ours)+len(theirs) > 0 {
		canTakeOurs, canTakeTheirs := len(ours) > 0 && counts[ours[0].key] == 1, len(theirs) > 0 && counts[theirs[0].key] == 1
		switch {
		case canTakeOurs && (!canTakeTheirs || !isSorted || compareKeys(ours[0].key, theirs[0].key) <= 0):
			keys, ours = append(keys, ours[0].key), ours[1:]
		case canTakeTheirs:
			keys, theirs = append(keys, theirs[0].key), theirs[1:]
		case ours[0].key == theirs[0].key:
			keys, ours, theirs = append(keys, ours[0].key), ours[1:], theirs[1:]
		default:
			return nil, false
		}
	}
	return keys, true
}

// assignsSameNumber reports whether both sides added a line that assigns one number, as to two enum values.
func assignsSameNumber(v Versions) bool {
	listNumbers := func(side, other []string) (numbers []string) {
		for _, line := range side {
			if match := numberPattern().FindStringSubmatch(line); match != nil && !slices.Contains(other, line) && measureIndentation(line) <= measureIndentation(side[0]) {
				numbers = append(numbers, match[1])
			}
		}
		return numbers
	}
	theirs := listNumbers(v.Theirs, slices.Concat(v.Base, v.Ours))
	return slices.ContainsFunc(listNumbers(v.Ours, slices.Concat(v.Base, v.Theirs)), func(number string) bool { return slices.Contains(theirs, number) })
}
