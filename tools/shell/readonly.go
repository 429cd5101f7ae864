package shell

import (
	"slices"
	"strings"

	"miniclaude/lazyregexp"
)

// flagSpec lists the options of a program that do not write, start a program or
// open a file. Each has the same meaning in the GNU and BSD versions, or is rejected by one.
type flagSpec struct {
	short string // as for getopt: ":" follows a letter that takes a value; "#" allows -5
	long  string // "=" follows a name that needs a value
}

// parseOperands returns args without the options, or false if an option is not listed.
// allowInterspersed permits options after the first operand.
func (f flagSpec) parseOperands(args []string, allowInterspersed bool) ([]string, bool) {
	var operands []string
	long := strings.Fields(f.long)
	for i := 0; i < len(args); i++ {
		argument := args[i]
		name, _, hasValue := strings.Cut(strings.TrimPrefix(argument, "--"), "=")
		switch {
		case argument == "-" || !strings.HasPrefix(argument, "-"):
			operands = append(operands, argument)
		case len(operands) > 0 && !allowInterspersed: // BSD programs treat it as a file name
			return nil, false
		case argument == "--":
			return append(operands, args[i+1:]...), true
		case strings.HasPrefix(argument, "--"):
			if !slices.Contains(long, name) && (!hasValue || !slices.Contains(long, name+"=")) {
				return nil, false
			}
		case strings.Contains(f.short, "#") && strings.Trim(argument[1:], "0123456789") == "":
		default:
			for index, letter := range argument[1:] {
				if letter == ':' || letter == '#' || !strings.ContainsRune(f.short, letter) {
					return nil, false
				}
				if strings.Contains(f.short, string(letter)+":") {
					if index+2 == len(argument) {
						i++ // the value is the next argument
					}
					break
				}
			}
		}
	}
	return operands, true
}

func checkAllOperands(operands []string, checkOperand func(string) bool) bool {
	passed := true
	for _, operand := range operands {
		passed = checkOperand(operand) && passed // no short circuit: any operand may be a credentials file
	}
	return passed
}

var sedPrintPattern = lazyregexp.Compile(`^(\d+|\$)(,(\d+|\$))?p$`)

// isReadOnlyCall reports whether program only reads when it is run with args.
func (w *commandWalker) isReadOnlyCall(program string, args []string) bool {
	checkArguments := func(short, long string, checkOperand func(string) bool) bool {
		operands, ok := flagSpec{short, long}.parseOperands(args, false)
		return ok && checkAllOperands(operands, checkOperand)
	}
	switch program {
	case "echo", "true", "false", "pwd", "basename", "dirname", "tr", "uname", "which":
		return true
	case "ls":
		return checkArguments("1aAdFhilprRsStg", "all color group-directories-first", w.checkPathOperand)
	case "du":
		return checkArguments("achksd:", "max-depth=", w.checkPathOperand)
	case "cat":
		return checkArguments("AbensEtTv", "number", w.checkFileOperand)
	case "head", "tail":
		return checkArguments("#qn:c:", "lines= bytes=", w.checkFileOperand)
	case "wc":
		return checkArguments("clmwL", "lines words bytes chars", w.checkFileOperand)
	case "nl":
		return checkArguments("b:", "", w.checkFileOperand)
	case "cut":
		return checkArguments("sb:c:d:f:", "", w.checkFileOperand)
	case "sort":
		return checkArguments("bfhnruVk:t:", "reverse unique", w.checkFileOperand)
	case "diff":
		return checkArguments("bBiquwU:", "brief unified", w.checkFileOperand)
	case "uniq": // a second operand is the output file
		operands, ok := flagSpec{short: "cdiu"}.parseOperands(args, false)
		return ok && len(operands) <= 1 && checkAllOperands(operands, w.checkFileOperand)
	case "sed":
		return len(args) >= 2 && args[0] == "-n" && sedPrintPattern().MatchString(args[1]) &&
			checkAllOperands(args[2:], func(operand string) bool { return !strings.HasPrefix(operand, "-") && w.checkFileOperand(operand) })
	case "grep", "egrep", "fgrep":
		return w.isReadOnlyGrep(args)
	case "rg", "ag", "ack": // these are recursive by default
		w.MayPrintCredentials = true
	case "find":
		return w.isReadOnlyFind(args)
	case "git":
		return len(args) > 0 && w.isReadOnlyGit(args)
	}
	return false
}

func (w *commandWalker) isReadOnlyGrep(args []string) bool {
	for _, argument := range args {
		short := strings.HasPrefix(argument, "-") && !strings.HasPrefix(argument, "--")
		if short && strings.ContainsAny(argument, "rRd") || strings.HasPrefix(argument, "--rec") || strings.HasPrefix(argument, "--d") {
			w.MayPrintCredentials = true // recursive
		}
	}
	operands, ok := flagSpec{"cEFhHiIlLnoPqsvwxA:B:C:m:", "color count ignore-case line-number"}.parseOperands(args, false)
	if !ok || len(operands) == 0 {
		return false
	}
	// A pattern that names a file may come from a glob, whose order depends on the locale.
	if !w.isExistingPath(operands[0]) {
		operands = operands[1:]
	}
	return checkAllOperands(operands, w.checkFileOperand)
}

func (w *commandWalker) isReadOnlyFind(args []string) bool {
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") && args[0] != "!" && args[0] != "(" {
		if !w.checkPathOperand(args[0]) {
			return false
		}
		args = args[1:]
	}
	for i := 0; i < len(args); i++ {
		switch args[i] {
		case "-name", "-iname", "-path", "-ipath", "-regex", "-type", "-maxdepth", "-mindepth", "-size", "-mtime", "-mmin":
			i++
		case "-o", "-or", "-a", "-and", "-not", "!", "(", ")", "-print", "-print0", "-prune", "-empty":
		default:
			return false
		}
	}
	return true
}
