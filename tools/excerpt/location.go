package excerpt

import (
	"cmp"
	"strconv"

	"miniclaude/lazyregexp"
)

var locationPattern = lazyregexp.Compile(`^(.+?)(?::|#L)(\d{1,9})(?:[-–]L?(\d{1,9})|:\d+)?:?$`)

// SplitLocation splits path:LINE, path:LINE:COLUMN, path:FIRST-LAST or path#LFIRST-LLAST. The
// range is not validated. If location has no such suffix, ok is false and filePath is location.
func SplitLocation(location string) (filePath string, lines Range, ok bool) {
	match := locationPattern().FindStringSubmatch(location)
	if match == nil {
		return location, Range{}, false
	}
	lines.First, _ = strconv.Atoi(match[2]) // nine digits always fit
	lines.Last, _ = strconv.Atoi(cmp.Or(match[3], match[2]))
	return match[1], lines, true
}
