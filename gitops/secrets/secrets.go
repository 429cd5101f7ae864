// Package secrets detects credentials in text and by file name.
package secrets

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// maskPlaceholder is split into two literals so that the agent can still edit this file.
const maskPlaceholder = "[secret masked" + " by mini-claude]"

// Match is a secret at text[Start:End]. Line is 1-based.
type Match struct {
	Kind             string
	Line, Start, End int
}

var registry struct {
	sync.RWMutex
	secrets []string
}

// RegisterValue adds secret to the literal values that FindMatches detects. Values under eight bytes
// are ignored: local servers accept dummy keys such as "none", which also occur in ordinary text.
func RegisterValue(secret string) {
	registry.Lock()
	defer registry.Unlock()
	if len(secret) >= 8 && !slices.Contains(registry.secrets, secret) {
		registry.secrets = append(registry.secrets, secret)
	}
}

// findCandidates returns the possibly overlapping secrets in the UTF-8 text.
func findCandidates(text string) (candidates []Match) {
	registry.RLock()
	for _, secret := range registry.secrets {
		for offset := range findOccurrences(text, secret) {
			candidates = append(candidates, Match{Kind: "API key", Start: offset, End: offset + len(secret)})
		}
	}
	registry.RUnlock()
	ruleMatches := appendRuleMatches(nil, text)
	// If two rules match the same text, the more specific (earlier) rule determines Kind.
	slices.SortStableFunc(ruleMatches, func(a, b Match) int { return cmp.Compare(getRulePriority(a.Kind), getRulePriority(b.Kind)) })
	return append(candidates, ruleMatches...)
}

// findUTF16Candidates returns the secrets in the parts of text in which ASCII characters alternate
// with NULs. That covers both byte orders, with or without a byte order mark, at any offset.
func findUTF16Candidates(text string) (candidates []Match) {
	const minRunLength = 8 // in characters; no secret is shorter
	isASCII := func(c byte) bool { return c != 0 && c < utf8.RuneSelf }
	for start := 0; start < len(text); start++ {
		nulOffset := strings.IndexByte(text[start:], 0)
		if nulOffset < 0 {
			break
		}
		start += max(nulOffset-1, 0)
		end := start
		for end < len(text) && isASCII(text[end]) && (end == start || text[end-1] == 0) {
			end += 2
		}
		if end-start >= 2*minRunLength {
			for _, match := range findCandidates(strings.ReplaceAll(text[start:end-1], "\x00", "")) {
				candidates = append(candidates, Match{Kind: match.Kind, Start: start + 2*match.Start, End: start + 2*match.End - 1})
			}
		}
		start = max(start, end-2)
	}
	return candidates
}

// FindMatches returns the secrets in text, which may be UTF-8 or UTF-16, sorted by offset and non-overlapping.
func FindMatches(text string) []Match {
	candidates := append(findCandidates(text), findUTF16Candidates(text)...)
	slices.SortStableFunc(candidates, func(a, b Match) int { return cmp.Compare(a.Start, b.Start) })

	var matches []Match
	line, countedOffset := 1, 0
	for _, match := range candidates {
		if last := len(matches) - 1; last >= 0 && match.Start < matches[last].End {
			matches[last].End = max(matches[last].End, match.End)
			continue
		}
		line += strings.Count(text[countedOffset:match.Start], "\n")
		match.Line, countedOffset = line, match.Start
		matches = append(matches, match)
	}
	return matches
}

func getRulePriority(kind string) int {
	return slices.IndexFunc(getRules(), func(r rule) bool { return r.kind == kind })
}

// MaskText replaces each secret in text with maskPlaceholder.
func MaskText(text string) string {
	var out strings.Builder
	end := 0
	for _, match := range FindMatches(text) {
		out.WriteString(text[end:match.Start] + maskPlaceholder)
		end = match.End
	}
	if end == 0 {
		return text
	}
	return out.String() + text[end:]
}

// HasMask reports whether text contains the placeholder that MaskText inserts.
func HasMask(text string) bool { return strings.Contains(text, maskPlaceholder) }

// IsSensitiveVariable reports whether the name or value of entry, NAME=value, indicates a secret.
func IsSensitiveVariable(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	for _, suffix := range []string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "API_KEY", "APIKEY", "ACCESS_KEY", "SECRET_KEY", "PRIVATE_KEY"} {
		if strings.HasSuffix(strings.ToUpper(name), suffix) && value != "" {
			return true
		}
	}
	return len(FindMatches(value)) > 0
}

// IsCredentialFile reports whether file has a name that is conventionally used for credentials.
func IsCredentialFile(file string) bool {
	file = "/" + strings.ToLower(filepath.ToSlash(file))
	name := path.Base(file)
	switch path.Ext(name) {
	case ".example", ".sample", ".template", ".dist", ".pub", ".md", ".go", ".py", ".js", ".ts":
		return false
	case ".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".tfvars", ".tfstate":
		return true
	}
	for _, pattern := range []string{
		".env.*", ".env-*", ".env_*", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd",
		".git-credentials", ".dev.vars", "credentials", "credentials.json", "credentials.toml", "credentials.y*ml",
		"secrets.json", "secrets.toml", "secrets.y*ml", "client_secret*.json", "service?account*.json",
		"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "kubeconfig",
	} {
		if ok, _ := path.Match(pattern, name); ok {
			return true
		}
	}
	return strings.HasSuffix(file, "/.docker/config.json") || strings.HasSuffix(file, "/.kube/config")
}
