package resolve

import (
	"slices"
	"strconv"
	"strings"

	"miniclaude/lazyregexp"
)

var (
	// versionPattern matches a dotted number and its pre-release suffix.
	versionPattern = lazyregexp.Compile(`(\d+(?:\.\d+)+)(?:[.-]?(?:dev|alpha|beta|rc|pre|a|b|SNAPSHOT)(?:[.-]?\d+|\b))?`)
	// versionContextPattern matches the text before a number of two components that is a version and not a fraction.
	versionContextPattern = lazyregexp.Compile(`(?i)version[\w"']*[\s:="']*$|(?:\w[=~]=|[~^]|\bv)$`)
)

// selectLaterVersions returns the side of v with the later version numbers. It returns false unless the sides changed nothing
// but version numbers, neither lowered one, and the same side has the later one wherever they differ.
func (v Versions) selectLaterVersions() ([]string, bool) {
	baseText, base := extractVersions(v.Base)
	oursText, ours := extractVersions(v.Ours)
	theirsText, theirs := extractVersions(v.Theirs)
	if !slices.Equal(oursText, baseText) || !slices.Equal(theirsText, baseText) {
		return nil, false
	}
	hasOrder := map[int]bool{}
	for i := range base {
		if slices.Compare(ours[i].components, base[i].components) < 0 || slices.Compare(theirs[i].components, base[i].components) < 0 {
			return nil, false
		}
		if ours[i].text != theirs[i].text {
			hasOrder[slices.Compare(ours[i].components, theirs[i].components)] = true
		}
	}
	if hasOrder[1] {
		return v.Ours, len(hasOrder) == 1
	}
	return v.Theirs, len(hasOrder) == 1 && hasOrder[-1]
}

// versionNumber is a version, with its pre-release suffix in text only.
type versionNumber struct {
	text       string
	components []int
}

// extractVersions returns the version numbers in lines, and the pieces of text around them.
func extractVersions(lines []string) (pieces []string, versions []versionNumber) {
	text, offset := joinItems(lines), 0
	for _, match := range versionPattern().FindAllStringSubmatchIndex(text, -1) {
		version := versionNumber{text: text[match[0]:match[1]]}
		for component := range strings.SplitSeq(text[match[2]:match[3]], ".") {
			number, _ := strconv.Atoi(component) // an overflow gives the largest int
			version.components = append(version.components, number)
		}
		const maxContextBytes = 40
		// Four components may be an IP address.
		if count := len(version.components); count == 3 || versionContextPattern().MatchString(text[max(match[0]-maxContextBytes, 0):match[0]]) {
			pieces, versions, offset = append(pieces, text[offset:match[0]]), append(versions, version), match[1]
		}
	}
	return append(pieces, text[offset:]), versions
}
