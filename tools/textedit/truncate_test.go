package textedit

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTruncateMiddleKeepsBothEnds(t *testing.T) {
	var numberedLines strings.Builder
	for i := range 900 {
		fmt.Fprintf(&numberedLines, "line %d\n", i+1)
	}
	for _, text := range []string{numberedLines.String(), strings.Repeat("日本語", 900)} {
		for limit := 60; limit < 700; limit += 7 {
			truncated := TruncateMiddle(text, limit)
			if len(truncated) > limit || !utf8.ValidString(truncated) || truncated[:6] != text[:6] || !strings.HasSuffix(truncated, text[len(text)-6:]) {
				t.Fatalf("limit %d: invalid truncation %q", limit, truncated)
			}
		}
	}
}
