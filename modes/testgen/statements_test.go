package testgen

import (
	"slices"
	"strings"
	"testing"
)

func TestRemoveStatements(t *testing.T) {
	for _, testCase := range []struct {
		body        string
		failedIndex int
		expected    string
	}{
		{"  a = f(1)\n  # two\n  assert a == 2\n  a = f(2)\n  assert a == 4\n", 1, "  a = f(2)\n  assert a == 4\n"},
		{"  s = Stack()\n  assert s.size == 1\n  s.push(1)\n  assert s.pop() == 1\n", 1, "  s = Stack()\n  s.push(1)\n  assert s.pop() == 1\n"},
		{"\tif f() {\n\t\tt.Fail()\n\t} else {\n\t\tg()\n\t}\n\th()\n\tif x {\n\t\tt.Fail()\n\t}\n", 2, "\tif f() {\n\t\tt.Fail()\n\t} else {\n\t\tg()\n\t}\n"},
		{"  const text = `a\nb`\n  assert.ok(g())\n  expect(f(text))\n  .toBe(1)\n", 1, "  const text = `a\nb`\n  expect(f(text))\n  .toBe(1)\n"},
	} {
		if actual := removeStatements(splitStatements(testCase.body), []int{testCase.failedIndex}); actual != testCase.expected {
			t.Errorf("%q: got %q, expected %q", testCase.body, actual, testCase.expected)
		}
	}
}

func TestFindExpectedValue(t *testing.T) {
	for body, expected := range map[string]string{
		"assert f(1, 2) == [1, 2]\n":               "[1,2]",
		"self.assertEqual(f(1, 2), 'a, b')\n":      `"a,b"`,
		"expect(f(1)).toBe(-3);\n":                 "-3",
		"if got := f(1, 2); got != 3 {\n":          "3",
		"{\"a\", 1, true},\n":                      "true",
		"expected := 7\nif f(1) != expected {\n":   "7",
		"with self.assertRaises(ValueError):\n":    "ValueError",
		"self.assertTrue(is_valid('a', strict))\n": "",
	} {
		span := failedCase{body: body, offset: strings.LastIndexByte(body[:len(body)-1], '\n') + 1}.findExpectedValue()
		if actual := normalizeValue(body[span.Start:span.End]); actual != expected {
			t.Errorf("%q: got %q, expected %q", body, actual, expected)
		}
	}
}

// FuzzReply checks that no reply makes the parser panic, or an insertion change an existing line.
func FuzzReply(f *testing.F) {
	f.Add("():\n    for a, b in [\n        (1, 2),\n        (3, 4),\n    ]:\n        assert f(a) == b\n")
	f.Add("():\r\n\tx = '''\r\n'''\r\n\tassert f(x), (\r\n")
	f.Fuzz(func(t *testing.T, reply string) {
		const original = "import m\n\n\ndef test_old():\n    assert m\n"
		file, err := newMemoryProject(t, map[string]string{"m.py": "def f(a):\n    return a\n", "test_m.py": original}).FindTestFile("m.py")
		if err != nil {
			t.Fatal(err)
		}
		function := file.source.FindSymbol("f")[0]
		test, err := file.ParseTest(function, file.FormatHeader(function)+reply)
		if err != nil {
			return
		}
		findTable(test.Body)
		failedCase{body: test.Body}.findExpectedValue()
		lines := slices.Collect(strings.Lines(file.InsertTest(original, test).Text))
		for line := range strings.Lines(original) {
			if !slices.Contains(lines, line) {
				t.Errorf("the insertion lost %q", line)
			}
		}
	})
}
