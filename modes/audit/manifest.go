package audit

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"

	"miniclaude/agent/repomap"
	"miniclaude/gitops/secrets"
	"miniclaude/lazyregexp"
)

// A Manifest declares a package and its dependencies.
type Manifest struct {
	Path         string       `json:"path"`
	Name         string       `json:"name,omitempty"`
	Dependencies []Dependency `json:"dependencies"`
	Error        string       `json:"error,omitempty"` // read or parse error

	entryPoints []string
}

// A Dependency is a manifest entry. Version is copied verbatim.
type Dependency struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Scope   string `json:"scope"`
}

// Dependency scopes, in display order.
const (
	scopeRuntime  = "runtime"
	scopeOptional = "optional"
	scopeDev      = "dev"
	scopeIndirect = "indirect"
)

// readManifest parses name and reports whether it is a manifest. An invalid manifest has Error set.
func readManifest(reader *repomap.Reader, name string) (Manifest, bool) {
	m := Manifest{Path: name, Dependencies: []Dependency{}}
	var parse func(text string) error
	switch base := path.Base(name); {
	case base == "go.mod":
		parse = m.parseGoMod
	case base == "package.json", base == "composer.json":
		parse = m.parseJSON
	case base == "pyproject.toml":
		parse = m.parsePyproject
	case base == "Cargo.toml":
		parse = m.parseCargo
	case base == "pom.xml":
		parse = m.parsePom
	case base == "Gemfile":
		parse = m.parseGemfile
	case path.Ext(base) == ".txt" && (strings.HasPrefix(base, "requirements") ||
		strings.HasSuffix(base, "requirements.txt") || path.Base(path.Dir(name)) == "requirements"):
		parse = m.parseRequirements
	default:
		return m, false
	}
	text, err := readText(reader, name)
	if err == nil {
		err = parse(text)
	}
	if err != nil {
		m.Error, _, _ = strings.Cut(secrets.MaskText(formatErrorWithoutPath(err)), "\n")
	}
	scopes := []string{scopeRuntime, scopeOptional, scopeDev, scopeIndirect}
	slices.SortFunc(m.Dependencies, func(a, b Dependency) int {
		return cmp.Or(slices.Index(scopes, a.Scope)-slices.Index(scopes, b.Scope),
			strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version))
	})
	m.Dependencies = slices.Compact(m.Dependencies)
	return m, true
}

// addDependency masks version, which can be a URL containing a password.
func (m *Manifest) addDependency(name, version, scope string) {
	m.Dependencies = append(m.Dependencies, Dependency{name, secrets.MaskText(strings.TrimSpace(version)), scope})
}

// addTable adds each entry of table, whose value is a version or a table with a "version" key.
func (m *Manifest) addTable(table map[string]any, scope string) {
	for name, value := range table {
		scope := scope
		if details, ok := value.(map[string]any); ok {
			if value = details["version"]; details["optional"] == true && scope == scopeRuntime {
				scope = scopeOptional
			}
		}
		version, _ := value.(string)
		m.addDependency(name, version, scope)
	}
}

func (m *Manifest) parseGoMod(text string) error {
	parsed, err := modfile.ParseLax("go.mod", []byte(text), nil)
	if err != nil {
		return err
	} else if parsed.Module == nil {
		return errors.New("missing module directive")
	}
	m.Name = parsed.Module.Mod.Path
	for _, required := range parsed.Require {
		scope := scopeRuntime
		if required.Indirect {
			scope = scopeIndirect
		}
		m.addDependency(required.Mod.Path, required.Mod.Version, scope)
	}
	return nil
}

// parseJSON parses npm and Composer manifests, whose fields can have several JSON types.
func (m *Manifest) parseJSON(text string) error {
	var fields map[string]any
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return err
	}
	m.Name, _ = fields["name"].(string)
	for field, scope := range map[string]string{
		"dependencies": scopeRuntime, "peerDependencies": scopeRuntime, "optionalDependencies": scopeOptional,
		"devDependencies": scopeDev, "require": scopeRuntime, "require-dev": scopeDev,
	} {
		table, _ := fields[field].(map[string]any)
		m.addTable(table, scope)
	}
	entries := []any{fields["main"], fields["bin"]}
	switch programs := fields["bin"].(type) {
	case map[string]any:
		entries = slices.AppendSeq(entries, maps.Values(programs))
	case []any:
		entries = append(entries, programs...)
	}
	for _, entry := range entries {
		if name, _ := entry.(string); name != "" {
			m.entryPoints = append(m.entryPoints, path.Join(path.Dir(m.Path), name))
		}
	}
	return nil
}

func (m *Manifest) parsePyproject(text string) error {
	var file struct {
		Project struct {
			Name         string
			Dependencies []any
			Optional     map[string][]any `toml:"optional-dependencies"`
			Scripts      map[string]string
		}
		Groups map[string][]any `toml:"dependency-groups"`
		Tool   struct {
			Poetry struct {
				Name         string
				Dependencies map[string]any
				Dev          map[string]any `toml:"dev-dependencies"`
				Group        map[string]struct{ Dependencies map[string]any }
			}
		}
	}
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		return err
	}
	project, poetry := file.Project, file.Tool.Poetry
	m.Name = cmp.Or(project.Name, poetry.Name)
	for scope, lists := range map[string]map[string][]any{
		scopeRuntime: {"": project.Dependencies}, scopeOptional: project.Optional, scopeDev: file.Groups,
	} {
		for _, item := range slices.Concat(slices.Collect(maps.Values(lists))...) {
			if requirement, ok := item.(string); ok { // skip include-group tables
				m.addRequirement(requirement, scope)
			}
		}
	}
	delete(poetry.Dependencies, "python")
	m.addTable(poetry.Dependencies, scopeRuntime)
	m.addTable(poetry.Dev, scopeDev)
	for _, group := range poetry.Group {
		m.addTable(group.Dependencies, scopeDev)
	}
	m.entryPoints = slices.Collect(maps.Values(project.Scripts))
	return nil
}

var getRequirementPattern = lazyregexp.Compile(`^\s*(\w[\w.-]*)\s*(?:\[[^\]]*\]\s*)?([<>=!~@(][^;]*?)?\s*(?:;.*|\s--.*)?$`)

func (m *Manifest) addRequirement(text, scope string) bool {
	match := getRequirementPattern().FindStringSubmatch(text)
	if match != nil {
		m.addDependency(match[1], match[2], scope)
	}
	return match != nil
}

func (m *Manifest) parseRequirements(text string) (err error) {
	scope := scopeRuntime
	if name := path.Base(m.Path); strings.Contains(name, "dev") || strings.Contains(name, "test") {
		scope = scopeDev
	}
	for line := range strings.Lines(strings.NewReplacer("\\\n", " ", "\r", "\n").Replace(text)) {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		// Options, paths and URLs are not package requirements.
		if line != "" && !m.addRequirement(line, scope) && !strings.ContainsAny(line[:1], "-.") && !strings.Contains(line, "/") {
			err = cmp.Or(err, fmt.Errorf("%.60q is not a requirement", secrets.MaskText(line)))
		}
	}
	return err
}

func (m *Manifest) parseCargo(text string) error {
	type tables struct {
		Dependencies map[string]any
		Dev          map[string]any `toml:"dev-dependencies"`
		Build        map[string]any `toml:"build-dependencies"`
	}
	var file struct {
		tables
		Package   struct{ Name string }
		Workspace tables
		Target    map[string]tables
	}
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		return err
	}
	m.Name = file.Package.Name
	for _, t := range slices.AppendSeq([]tables{file.tables, file.Workspace}, maps.Values(file.Target)) {
		m.addTable(t.Dependencies, scopeRuntime)
		m.addTable(t.Dev, scopeDev)
		m.addTable(t.Build, scopeDev)
	}
	return nil
}

func (m *Manifest) parsePom(text string) error {
	var file struct {
		Name       string `xml:"artifactId"`
		Properties struct {
			All []struct {
				XMLName xml.Name
				Value   string `xml:",chardata"`
			} `xml:",any"`
		} `xml:"properties"`
		Dependencies []struct {
			Group    string `xml:"groupId"`
			Artifact string `xml:"artifactId"`
			Version  string `xml:"version"`
			Scope    string `xml:"scope"`
		} `xml:"dependencies>dependency"`
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Entity = xml.HTMLEntity
	// text is already UTF-8, regardless of the declared encoding.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	if err := decoder.Decode(&file); err != nil {
		return err
	}
	m.Name = strings.TrimSpace(file.Name)
	for _, d := range file.Dependencies {
		for _, property := range file.Properties.All {
			if strings.TrimSpace(d.Version) == "${"+property.XMLName.Local+"}" {
				d.Version = property.Value
			}
		}
		scope := scopeRuntime
		if strings.TrimSpace(d.Scope) == "test" {
			scope = scopeDev
		}
		m.addDependency(strings.TrimSpace(d.Group)+":"+strings.TrimSpace(d.Artifact), d.Version, scope)
	}
	return nil
}

var getGemPattern = lazyregexp.Compile(`^\s*gem[ (]\s*["']([^"']+)["']((?:\s*,\s*["'][^"']*["'])*)`)

// parseGemfile parses literal gem lines only: a Gemfile is Ruby code and is not executed.
func (m *Manifest) parseGemfile(text string) error {
	groupEnd := "" // the line that closes the development group being read
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, " #")
		line = strings.TrimRight(line, " \t\n")
		forDevelopment := strings.Contains(line, "group") && !strings.Contains(line, "production") &&
			(strings.Contains(line, "development") || strings.Contains(line, "test"))
		if match := getGemPattern().FindStringSubmatch(line); match != nil {
			scope := scopeRuntime
			if forDevelopment || groupEnd != "" {
				scope = scopeDev
			}
			m.addDependency(match[1], strings.NewReplacer(`"`, "", "'", "").Replace(strings.TrimLeft(match[2], " ,")), scope)
		} else if indent, _, _ := strings.Cut(line, "group"); forDevelopment && strings.TrimSpace(indent) == "" {
			groupEnd = indent + "end"
		} else if line == groupEnd {
			groupEnd = ""
		}
	}
	return nil
}
