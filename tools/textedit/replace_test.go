package textedit

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// applyEdit decodes before, calls ReplaceText and encodes the result.
func applyEdit(before, oldText, newText string) (string, error) {
	text, _, err := ReplaceText("f", DecodeText([]byte(before)), Edit{OldText: oldText, NewText: newText})
	if err != nil {
		return "", err
	}
	data, err := EncodeLikeOriginal("f", []byte(before), text)
	return string(data), err
}

func TestReplaceTextAppliesEdit(t *testing.T) {
	for _, c := range []struct{ name, before, oldText, newText, expected string }{
		{"part of a line", "a = 1 + 2\n", "1 +", "3 -", "a = 3 - 2\n"},
		{"no last newline", "a\nb", "b", "c", "a\nc"},
		{"CRLF", "a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"},
		{"CRLF from the model", "a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		{"CRLF and a last line without", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"mixed line ends", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nd", "A\r\nb\nc\r\nd\n"},
		{"mixed line ends inside", "a\nb\r\nc\n", "a\nb\nc", "A\nb\nC", "A\nb\r\nC\n"},
		{"BOM", "\uFEFFa\nb\n", "a", "z", "\uFEFFz\nb\n"},
		{"Latin-1 elsewhere", "caf\xe9\nx\n", "x", "y", "caf\xe9\ny\n"},
		{"Latin-1 on the line", "caf\xe9 = 1\n", "caf\uFFFD = 1", "caf\uFFFD = 2", "caf\xe9 = 2\n"},
		{"Latin-1 beside the match", "\xe9\xe8 = 1 # \xfc\n", "1", "2", "\xe9\xe8 = 2 # \xfc\n"},
		{"other scripts", "名前 = \"太郎\"\n", "太郎", "花子", "名前 = \"花子\"\n"},
		{"spaces for tabs", "f {\n\tif a {\n\t\tb\n\t}\n}\n", "  if a {\n    b\n  }", "  if a {\n    if c {\n      b\n    }\n  }", "f {\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n"},
		{"tabs for spaces", "def f():\n    a\n    b\n", "\ta\n\tb", "\tif x:\n\t\ta\n\tb", "def f():\n    if x:\n        a\n    b\n"},
		{"dedented", "class A:\n    def f():\n        return 1\n", "def f():\n    return 1", "def f():\n    x = 2\n    return x", "class A:\n    def f():\n        x = 2\n        return x\n"},
		{"too shallow", "if a:\n    if b:\n        return 1\n", "    return 1", "    x = 1\n    return x", "if a:\n    if b:\n        x = 1\n        return x\n"},
		{"flattened", "def f():\n    if a:\n        b\n    c\n", "if a:\nb\nc", "if a:\nB\nc", "def f():\n    if a:\n        B\n    c\n"},
		{"trailing spaces stay", "a  \nb\t\nc\n", "a\nb", "a\nB", "a  \nB\t\nc\n"},
		{"blank line left out", "a\n\nb\n", "a\nb\n", "a\n\nc\n", "a\n\nc\n"},
		{"blank line left out of both", "a\n\nb\n", "a\nb", "a\nc", "a\nc\n"},
		{"aligned spaces", "a   = 1\nbcd = 2\n", "a = 1", "a = 3", "a = 3\nbcd = 2\n"},
		{"deleting a line", "a\n\tb\nc\n", "    b\n", "", "a\nc\n"},
		{"cat -n", "a\n\tb\n", "     1\ta\n     2\t\tb", "     1\ta\n     2\t\tc", "a\n\tc\n"},
		{"numbers in old only", "x = 1\ny = 2\n", "2| y = 2", "y = 3", "x = 1\ny = 3\n"},
		{"from search", "if a:\n    b = 1\n", "src/m.py:2:    b = 1", "    b = 2", "if a:\n    b = 2\n"},
		{"numbers that are text", "1: one\n2: two\n", "2: two", "2: deux", "1: one\n2: deux\n"},
		{"escaped twice", "a\n\tb\n", `a\n\tb`, `a\n\tc`, "a\n\tc\n"},
		{"escapes that are text", "p(\"a\\n\")\n", `"a\n"`, `"b\n"`, "p(\"b\\n\")\n"},
		{"append", "a\r\n", "", "b", "a\r\nb\r\n"},
		{"append without a last newline", "a", "", "b", "a\nb"},
	} {
		t.Run(c.name, func(t *testing.T) {
			actual, err := applyEdit(c.before, c.oldText, c.newText)
			if err != nil {
				t.Fatal(err)
			}
			assertEqual(t, actual, c.expected)
		})
	}
}

func TestReplaceTextRejectsInvalidEdit(t *testing.T) {
	for _, c := range []struct{ name, before, oldText, newText, expected string }{
		{"twice", "[a]\nx=0\n[b]\nx=0\n", "x=0", "x=1", "2 places"},
		{"twice, shown", "[a]\nx=0\n[b]\nx=0\n", "x=0", "x=1", "at line 4:\n[b]\nx=0"},
		{"overlapping", "a\na\na\n", "a\na", "b", "2 places"},
		{"twice, loosely", "\tx\n\t\tx\n", "    x", "    y", "2 places"},
		{"often", strings.Repeat("x\n", 50), "x", "y", "more than 5"},
		{"closest", "one\ndef total(items):\n    return sum(items)\nend\n", "def total(item):\n    return sum(item)", "z", "line 2:\ndef total(items):\n    return sum(items)"},
		{"nothing like it", "one\n", "zzz", "y", "read_file"},
		{"done already", "limit = 20 * minute\n", "limit = 10", "limit = 20 * minute", "already there at line 1"},
		{"same", "a\n", "a", "a", "nothing would change"},
		{"binary", "a\x00b", "a", "c", "binary"},
		{"would damage Latin-1", "\xe9 \xe8\n", "\uFFFD \uFFFD", "\uFFFD", "not UTF-8"},
		{"placeholder", "f() {\n a\n b\n c\n}\n", "f() {\n a\n b\n c\n}", "g() {\n // ...\n}", "would be lost"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := applyEdit(c.before, c.oldText, c.newText)
			if err == nil {
				t.Fatal("expected an error")
			}
			assertContains(t, err.Error(), c.expected)
		})
	}
}

// An edit produces the same text in every encoding, and preserves that encoding.
func TestReplaceTextPreservesEncoding(t *testing.T) {
	convertToCRLF := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	encoders := map[string]func(string) string{
		"CRLF": convertToCRLF,
		"BOM":  func(text string) string { return "\uFEFF" + text },
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(convertToCRLF(text))
			return encoded
		},
		"Latin-1": func(text string) string { return strings.ReplaceAll(text, "\uFFFD", "\xe9") },
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var lines []string
		for i := range 2 + random.IntN(8) {
			lines = append(lines, fmt.Sprintf("%sv%d_%s", strings.Repeat("\t", random.IntN(3)), i, []string{"", "名", "\uFFFD"}[random.IntN(3)]))
		}
		first := random.IntN(len(lines))
		oldText := strings.Join(lines[first:first+1+random.IntN(len(lines)-first)], "\n")
		text := []string{"", "new\n" + oldText, oldText + "\nnew", strings.Replace(oldText, "v", "w", 1)}[random.IntN(4)]
		before := strings.Join(lines, "\n") + []string{"", "\n"}[random.IntN(2)]
		for name, encode := range encoders {
			actual, err := applyEdit(encode(before), oldText, text)
			if expected := strings.Replace(before, oldText, text, 1); err != nil || actual != encode(expected) && expected != "" {
				t.Fatalf("%s: editing %q (newText %q, oldText %q) returned %q, %v", name, before, text, oldText, actual, err)
			}
		}
	}
}

func FuzzReplaceText(f *testing.F) {
	f.Add("a\r\n\tb\r\nc", "    b", "    x\n        y")
	f.Add("\uFEFFcaf\xe9\n1\n", "2: 1", "2: 2")
	f.Add("\xff\xfea\x00\n\x00", "a", "b")
	f.Add("a\n\n  b\n", `a\nb`, "")
	f.Fuzz(func(t *testing.T, before, oldText, text string) {
		oldText, text = strings.ToValidUTF8(oldText, "?"), strings.ToValidUTF8(text, "?") // they come from JSON
		actual, err := applyEdit(before, oldText, text)
		if err != nil || strings.Contains(oldText+text+DecodeText([]byte(before)), "\r") || strings.Contains(text+DecodeText([]byte(before)), "\uFEFF") {
			return
		}
		decoded := DecodeText([]byte(before))
		change, err := findReplacement(decoded, oldText, text)
		if err != nil {
			t.Fatal(err)
		}

		if expected := decoded[:change.start] + change.text + decoded[change.end:]; !strings.ContainsRune(decoded, '\uFFFD') {
			assertEqual(t, DecodeText([]byte(actual)), expected)
		} else if change.start > 0 && strings.Count(expected, "\n") != strings.Count(DecodeText([]byte(actual)), "\n") {
			t.Errorf("actual %q, expected it to decode to %q", actual, expected)
		}
		if prefixLength := SkipLines(before, GetLineNumber(decoded, change.start)-1); !strings.Contains(before, "\x00") && !strings.HasPrefix(actual, before[:prefixLength]) {
			t.Errorf("the lines before the edit changed: %q", actual)
		}
	})
}

func BenchmarkReplaceText(b *testing.B) {
	for _, lines := range []int{2_000, 20_000, 200_000} {
		var text strings.Builder
		for i := range lines {
			fmt.Fprintf(&text, "\tvalue%d := compute(%d)\r\n", i, i)
		}
		for name, oldText := range map[string]string{"exact": "\tvalue7 := compute(7)", "loose": "  value7 := compute(7)", "miss": "value7 = computed(7)"} {
			b.Run(fmt.Sprint(name, "/", lines), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, _ = applyEdit(text.String(), oldText, "x")
				}
			})
		}
	}
}

func assertEqual(t testing.TB, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Errorf("actual   %.600q\nexpected %.600q", actual, expected)
	}
}

func assertContains(t testing.TB, actual, expected string) {
	t.Helper()
	if !strings.Contains(actual, expected) {
		t.Errorf("%.600q does not contain %q", actual, expected)
	}
}
