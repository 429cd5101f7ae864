package app

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/gitops"
	"miniclaude/tools"
)

const defaultSearchTimeout = 5 * time.Minute

func parseModelOptions(config gitops.Config) (options llm.Options, err error) {
	if text := config.GetValue("mc.contextSize"); text != "" {
		digits, hasKibiSuffix := strings.CutSuffix(strings.ToLower(text), "k")
		if options.ContextSize, _ = strconv.Atoi(digits); hasKibiSuffix {
			options.ContextSize *= 1024
		}
		if options.ContextSize < 2048 {
			return options, NewUsageError("mc.contextSize is %q; set it to a number of tokens from 2048 up, such as 16384", text)
		}
	}
	if config.GetValue("mc.think") != "" {
		think, err := ParseBoolSetting(config, "mc.think", false)
		return llm.Options{ContextSize: options.ContextSize, EnableReasoning: &think}, err
	}
	return options, nil
}

// ParseBoolSetting parses key as a git boolean. It returns defaultValue if key is unset.
func ParseBoolSetting(config gitops.Config, key string, defaultValue bool) (bool, error) {
	switch text := config.GetValue(key); strings.ToLower(text) {
	case "":
		return defaultValue, nil
	case "on", "true", "yes", "1":
		return true, nil
	case "off", "false", "no", "0":
		return false, nil
	default:
		return false, NewUsageError("%s is %q; set it to on or off", key, text)
	}
}

// parseSearchTimeout parses mc.searchTimeout, which is 0 if search is disabled.
func parseSearchTimeout(config gitops.Config) (time.Duration, error) {
	if duration, err := time.ParseDuration(config.GetValue("mc.searchTimeout")); err == nil && duration == 0 {
		return 0, nil
	}
	timeout, err := config.GetDuration("mc.searchTimeout")
	if err != nil {
		return 0, NewUsageError("%v, or to 0 to disable search", err)
	}
	return cmp.Or(timeout, defaultSearchTimeout), nil
}

// ParseToolOptions parses mc.allow, mc.commandTimeout and mc.sandbox.
func ParseToolOptions(config gitops.Config) (options tools.Options, err error) {
	options.Allowlist = config.GetAllValues("mc.allow")
	if options.CommandTimeout, err = config.GetDuration("mc.commandTimeout"); err != nil {
		return options, NewUsageError("%v", err)
	}
	options.Sandbox, err = ParseBoolSetting(config, "mc.sandbox", true)
	return options, err
}
