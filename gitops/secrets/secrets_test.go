package secrets

import (
	"strings"
	"testing"
)

const randomText = "a1B2c3D4e5F6g7H8i9J0" + "k1L2m3N4o5P6q7R8s9T0" + "u1V2w3X4y5Z6a7B8c9D0"

func TestFindMatchesReportsKindAndExactRange(t *testing.T) {
	key := "-----BEGIN RSA " + "PRIVATE KEY-----\r\n" + randomText + "\r\nAb==\r\n-----END RSA PRIVATE KEY-----"
	for _, c := range []struct{ kind, before, secret, after string }{
		{"private key", "", key, "\r\nrest"},
		{"private key", `"`, strings.ReplaceAll(key, "\r\n", `\n`), `"`},
		{"AWS access key", "id=", "AKIA" + "Q3EGA7BCDEFGHIJK", ""},
		{"GitHub token", `token = "`, "ghp_" + randomText[:36], `"`},
		{"GitLab token", "", "glpat-" + randomText[:20], ""},
		{"Slack token", "", "xoxb-" + randomText[:24], ""},
		{"Stripe key", "", "sk_live_" + randomText[:24], ""},
		{"Google API key", "", "AIza" + randomText[:35], ""},
		{"API key", "é ", "sk-ant-" + randomText, ""},
		{"Hugging Face token", "", "hf_" + randomText[:34], ""},
		{"JSON web token", "", "eyJ" + randomText + ".eyJ" + randomText + "." + randomText, ""},
		{"bearer token", "Authorization: Bearer ", randomText, ""},
		{"password in a URL", "postgres://me:", randomText[:12], "@db/x"},
		{"assigned secret", `apiKey: '`, randomText[:20], `',`},
		{"assigned secret", "export DB_PASSWORD=", randomText[:20], "\r\n"},
	} {
		text := "first line\n" + c.before + c.secret + c.after
		matches := FindMatches(text)
		if len(matches) != 1 || matches[0].Kind != c.kind || matches[0].Line != 2 || text[matches[0].Start:matches[0].End] != c.secret {
			t.Errorf("%q: matches %v, expected one of kind %s", text, matches, c.kind)
		}
	}
}

func TestOrdinaryCodeHasNoMatches(t *testing.T) {
	for _, text := range []string{
		`password = os.environ["DATABASE_PASSWORD"]`,
		`token = "replace-with-your-token"`,
		`secret: ${{ secrets.DEPLOY_KEY }}`,
		`postgres://postgres:postgres@localhost:5432/app`,
		`https://user:${TOKEN}@example.com`,
		"ghp_" + strings.Repeat("x", 36),
		`const header = "-----BEGIN ` + `PRIVATE KEY-----"`,
		`task-1234567890abcdefghij1234`,
		`commit = "3f786850e387550fdab836ed7e6dc881de23001b"`,
		`nextToken = parseBase64Token2(input)`,
	} {
		if matches := FindMatches(text); matches != nil {
			t.Errorf("%q: unexpected matches %v", text, matches)
		}
	}
}

func TestRegisteredValueIsMasked(t *testing.T) {
	RegisterValue("none")
	RegisterValue("local words only")
	if actual, expected := MaskText("none: local words only."), "none: "+maskPlaceholder+"."; actual != expected || !HasMask(actual) {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}

func TestIsCredentialFile(t *testing.T) {
	for expected, names := range map[bool]string{
		true:  ".env a/.env.local prod.env .ENV id_rsa .ssh/id_ed25519 tls/server.key .aws/credentials .npmrc .kube/config",
		false: ".env.example id_rsa.pub credentials.go env main.go config keys.md",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCredentialFile(name) != expected {
				t.Errorf("IsCredentialFile(%q): expected %v", name, expected)
			}
		}
	}
}

func FuzzFindMatches(f *testing.F) {
	f.Add("token=" + randomText + "\nghp_" + randomText + " İ\xff")
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, match := range FindMatches(text) {
			if match.Start < end || match.End <= match.Start || match.Line != 1+strings.Count(text[:match.Start], "\n") {
				t.Fatalf("invalid match %v", match)
			}
			end = match.End
		}
		if masked := MaskText(text); (masked != text) != (end > 0) {
			t.Fatalf("masking %q returned %q, inconsistent with its matches", text, masked)
		}
	})
}

func TestFindMatchesInMinifiedLine(t *testing.T) {
	padding, value := strings.Repeat("a=token,b;", 100), "q8Zr"+"2Lx9"+"Vb4N"+"t7Kd"
	for _, secret := range []string{`token:"` + value + `"`, `"https://me:` + value + `,;@example.com"`, "ghp_" + value + value} {
		if matches := FindMatches(padding + secret + "," + padding); len(matches) != 1 || strings.Contains(MaskText(padding+secret+","+padding), value) {
			t.Errorf("%s: matches %v, expected one masked match", secret, matches)
		}
	}
	if matches := FindMatches(padding + "token=" + value + ",x"); len(matches) != 0 {
		t.Errorf("an identifier in code was detected as a secret: %v", matches)
	}
}

func TestDocumentedExamplesAreNotSecrets(t *testing.T) {
	for _, text := range []string{
		"AKIAIOSFODNN7EXAMPLE", `secret_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"`, "token: ghs_16C7e42F292c6912E7710c838347Ae178B4a",
	} {
		if matches := FindMatches(text); len(matches) > 0 {
			t.Errorf("FindMatches(%q) = %v, expected none", text, matches)
		}
	}
}

func TestSecretInUTF16IsMasked(t *testing.T) {
	interleaved := strings.Join(strings.Split("id=AKIA"+"Q3EGA7BCDEFGHIJK", ""), "\x00")
	for _, text := range []string{"\xff\xfe" + interleaved + "\x00", "\x00" + interleaved, "output\n" + interleaved + "\x00\n\x00"} {
		if masked := MaskText(text); !strings.Contains(masked, "=\x00"+maskPlaceholder) || strings.Contains(masked, "K") {
			t.Errorf("MaskText(%q) = %q, expected the key to be masked", text, masked)
		}
	}
}

func TestOverlapMaskReplacesOnlyQuotedLines(t *testing.T) {
	mask := NewOverlapMask("ok\n--------------------\nlog:3:visitor 4711\n4711 Main Street, Lyon\nunrelated line of output")
	mask.AddSource([]byte("--------------------\nvisitor 4711\nat 4711 Main Street, Lyon, France\n"))
	if public, _ := mask.SplitText(); public != "ok\n--------------------\n"+maskPlaceholder+"\nunrelated line of output" {
		t.Errorf("public text = %q", public)
	}
}
