package gitops

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Config is the effective git configuration of one directory.
type Config struct{ settings []setting }

type setting struct{ key, value string }

// LoadConfig reads all scopes and includes for dir with one git process.
func LoadConfig(dir string) (Config, error) {
	out, err := (&Repo{Root: dir}).RunGit("config", "--list", "-z")
	var config Config
	for _, record := range SplitRecords(out) {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		config.settings = append(config.settings, setting{key, value})
	}
	return config, err
}

// GetValue returns the last value of key, or "" if it is unset.
func (c Config) GetValue(key string) string {
	values := c.GetAllValues(key)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// GetAllValues returns every value of key, in git's order.
func (c Config) GetAllValues(key string) (values []string) {
	// Only the subsection, between the first and last dots, is case-sensitive.
	first, last := strings.Index(key, ".")+1, strings.LastIndex(key, ".")+1
	key = strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
	for _, s := range c.settings {
		if s.key == key {
			values = append(values, s.value)
		}
	}
	return values
}

// GetDuration parses key as a duration such as 90s, or a number of seconds. It returns 0 if key is unset.
func (c Config) GetDuration(key string) (time.Duration, error) {
	text := c.GetValue(key)
	duration, err := time.ParseDuration(text)
	if err != nil {
		duration, _ = time.ParseDuration(text + "s")
	}
	if text != "" && duration <= 0 {
		return 0, fmt.Errorf("%s is %q; set it to a duration such as 90s or 10m", key, text)
	}
	return duration, nil
}

// ListSubsections returns each distinct name in keys of the form "section.name.variable".
func (c Config) ListSubsections(section string) (names []string) {
	for _, s := range c.settings {
		rest, ok := strings.CutPrefix(s.key, strings.ToLower(section)+".")
		if end := strings.LastIndex(rest, "."); ok && end > 0 && !slices.Contains(names, rest[:end]) {
			names = append(names, rest[:end])
		}
	}
	return names
}

// SetConfig sets key in the local configuration, or in the global one in a non-repository directory.
func (r *Repo) SetConfig(key, value string) error { return r.writeConfig("--replace-all", key, value) }

// AddConfig appends value to a multi-valued key, in the same scope as SetConfig.
func (r *Repo) AddConfig(key, value string) error { return r.writeConfig("--add", key, value) }

func (r *Repo) writeConfig(action, key, value string) error {
	scope := "--local"
	if !r.IsRepository() {
		scope = "--global"
	}
	_, err := CaptureOutput(r.newWriteCommand("config", scope, action, "--", key, value))
	return err
}

// ListKeys returns the distinct keys that start with prefix, which must be lower case.
func (c Config) ListKeys(prefix string) (keys []string) {
	for _, s := range c.settings {
		if strings.HasPrefix(s.key, prefix) && !slices.Contains(keys, s.key) {
			keys = append(keys, s.key)
		}
	}
	return keys
}
