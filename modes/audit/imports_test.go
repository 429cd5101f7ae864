package audit

import (
	"testing"

	"miniclaude/agent/repomap"
	"miniclaude/gitops/gittest"
)

func TestImportedFileCountsAsTested(t *testing.T) {
	for _, sample := range []struct {
		source, testPath, testText string
		isImported                 bool
	}{
		{"lib/router.js", "test/api.js", "it('routes', () => request(require('../lib/router')))", true},
		{"lib/router/index.ts", "test/api.ts", "import { a } from '../lib/router'", true},
		{"src/router.ts", "test/api.ts", "import a from '../src/router.js'", true},
		{"src/router.ts", "test/api.ts", "import a from '@/router'", true},
		{"index.js", "test/api.js", "const app = require('..')", true},
		{"lib/router.js", "test/api.js", "// require('../lib/router')\nrequire('router'); require('./router')", false},
		{"src/shop/cart.py", "tests/test_api.py", "def test_a():\n    from shop import cart as c\n", true},
		{"shop/cart.py", "tests/test_api.py", "import os, shop.cart\n", true},
		{"shop/cart.py", "shop/tests/test_api.py", "from ..cart import Cart\n", true},
		{"shop/json.py", "tests/test_api.py", "import json\n", false},
		{"src/main/java/shop/Cart.java", "src/test/java/ApiTest.java", "import static shop.Cart.sum;\nclass ApiTest {}\n", true},
		{"src/cart.rs", "tests/api.rs", "use shop::cart::Cart;\n", true},
		{"src/cart.rs", "tests/api.rs", "use shop::{cart, other};\n", true},
		{"store/cart.go", "e2e/api_test.go", "package e2e\n\nimport \"example.com/shop/store\"\n", true},
		{"cart.c", "tests/api.c", "#include \"../cart.h\"\n", true},
	} {
		r := gittest.NewRepo(t, map[string]string{sample.testPath: sample.testText})
		facts := &Facts{files: []*scannedFile{{path: sample.testPath}}}
		remaining := facts.removeImportedByTests(t.Context(), repomap.NewReader(r.Root), []string{sample.source})
		assertEqual(t, sample.source+" is imported by "+sample.testText, len(remaining) == 0, sample.isImported)
	}
}

func TestAuditOmitsImportedHotspotsAndExamples(t *testing.T) {
	const program = "package main\n\nfunc main() {}\n"
	r := gittest.NewRepo(t, map[string]string{
		"lib/router.js": "", "lib/view.js": "", "test/api.test.js": "const router = require('../lib/router')\n",
		"src/java/com/example/A.java": "static void main()", "src/java/com/shop/examples/B.java": "static void main()",
		"main.go": program, "_examples/a/main.go": program, "example/main.go": program, "examples/b/package.json": `{"main":"index.js"}`,
	})
	for range 4 {
		commitChange(t, r, "Ada", "lib/router.js", "lib/view.js")
	}
	facts := mustCollectFacts(t, r)
	assertEqual(t, "risks", formatRisks(facts), []string{"medium untested-hotspot lib/view.js:0"})
	assertEqual(t, "entry points", facts.EntryPoints, []string{"main.go", "src/java/com/example/A.java"})
}
