package llm

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"
)

func TestRepetitionDetection(t *testing.T) {
	formatItems := func(format string, count int) (text string) {
		for i := range count {
			text += fmt.Sprintf(format, i)
		}
		return text
	}
	random, paragraph := rand.New(rand.NewSource(1)), ""
	for len(paragraph) < 1200 {
		paragraph += string("abcdefghijklmnopqrstuvwxyz    "[random.Intn(30)])
	}
	const callPrefix, zeroRow = `{"path":"level.csv","content":"`, "0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0"
	for name, c := range map[string]struct {
		text     string
		maxBytes int // 0 if the text is not a loop
	}{
		"grid in a call":        {callPrefix + strings.Repeat(zeroRow+`\n`, 40), 0},
		"grid in a code block":  {"```csv\n" + strings.Repeat(zeroRow+"\n", 200), 0},
		"grid in prose":         {strings.Repeat(zeroRow+"\n", 40), 0},
		"identical lines":       {callPrefix + strings.Repeat(`hello world\n`, 200), 0},
		"numbered records":      {callPrefix + formatItems(`user%[1]d,user%[1]d@example.com\n`, 200), 0},
		"short numbered list":   {formatItems("- the file page%d.html is unused\n", 40), 0},
		"sentence":              {strings.Repeat("I will try again. ", 500), 1200},
		"Chinese sentence":      {strings.Repeat("我再试一次。", 500), 1200},
		"long period":           {strings.Repeat(paragraph, 25), 4000},
		"numbered sentences":    {formatItems("%d. I will check the file again.\n", 1000), 3500},
		"numbered functions":    {"```python\n" + formatItems("def test_case_%d():\n    assert add(a, b) == c\n", 1000), 14000},
		"repeated code":         {"```python\n" + strings.Repeat("def test_case():\n    assert add(a, b) == c\n", 1000), 4600},
		"unbounded grid":        {callPrefix + strings.Repeat(zeroRow+`\n`, 1000), 18000},
		"unbounded blank lines": {"{" + strings.Repeat("\n", 10000), 4600},
	} {
		var buffer repetitionBuffer
		isLoop := false
		for chunk := range slices.Chunk([]byte(c.text), 5) {
			buffer.Write(chunk)
			if isLoop = buffer.detectRepetition(); isLoop {
				break
			}
		}
		if isLoop != (c.maxBytes > 0) || isLoop && buffer.Len() > c.maxBytes {
			t.Errorf("%s: isLoop = %v after %d bytes, expected maxBytes %d", name, isLoop, buffer.Len(), c.maxBytes)
		}
	}
}
