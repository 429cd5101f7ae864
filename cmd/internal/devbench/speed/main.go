//go:build linux

// Speed times git-mc against a scripted zero-latency server: compared with
// other agents, and alone on large inputs. docs/results.md describes the method.
// Run it from the repository root. It is a developer tool and is not shipped.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const peerScriptsDirectory = "cmd/internal/devbench/peers"

// benchmark is the configuration and server shared by all measurements.
type benchmark struct {
	workDirectory  string // contains the binary, the generated repositories and a home directory
	peersDirectory string
	runCount       int
	timeout        time.Duration
	server         *mockServer
}

func main() {
	log.SetFlags(0)
	if err := runBenchmarks(); err != nil {
		log.Fatal("speed: ", err)
	}
}

func runBenchmarks() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	var b benchmark
	var extraAgents []agent
	flag.StringVar(&b.workDirectory, "work", filepath.Join(cache, "miniclaude"), "`directory` in which speed/ caches the generated repositories for the next run")
	flag.StringVar(&b.peersDirectory, "peers", "", "`directory` populated by "+peerScriptsDirectory+"/install.sh")
	flag.IntVar(&b.runCount, "runs", 5, "timed runs of each agent; large inputs get at most 3")
	flag.DurationVar(&b.timeout, "limit", 30*time.Second, "timeout for each process")
	part := flag.String("part", "", "only `agents` or only inputs")
	only := flag.String("only", "", "only the agents and inputs with these `names`, separated by commas")
	flag.Func("agent", "another agent, as `NAME=PATH`; PATH receives the prompt as its argument, and MC_ENDPOINT and MC_MODEL", func(value string) error {
		name, program, found := strings.Cut(value, "=")
		if !found {
			return errors.New("expected NAME=PATH")
		}
		program, err := filepath.Abs(program)
		extraAgents = append(extraAgents, agent{name, []string{program}})
		return err
	})
	flag.Parse()
	if b.runCount < 1 || !slices.Contains([]string{"", "agents", "inputs"}, *part) {
		return errors.New("-runs must be at least 1, and -part either agents or inputs")
	}
	if b.workDirectory, err = filepath.Abs(filepath.Join(b.workDirectory, "speed")); err != nil {
		return err
	}
	if os.Getenv("MC_SPEED_ISOLATED") == "" {
		return b.buildAndIsolate()
	}
	agents, err := b.setUpEnvironment()
	if err != nil {
		return err
	}
	defer b.server.Close()
	isSelected := func(name string) bool { return *only == "" || slices.Contains(strings.Split(*only, ","), name) }
	fmt.Print("load at the start: ", readLoadAverage())
	if *part != "inputs" {
		agents = slices.DeleteFunc(append(agents, extraAgents...), func(a agent) bool { return !isSelected(a.name) })
		if err := b.compareAgents(agents); err != nil {
			return err
		}
	}
	if *part != "agents" {
		if err := b.measureWorkloads(slices.DeleteFunc(listWorkloads(), func(input workload) bool { return !isSelected(input.name) })); err != nil {
			return err
		}
	}
	fmt.Print("\nload at the end: ", readLoadAverage())
	return nil
}

func (b benchmark) getBinaryPath() string { return filepath.Join(b.workDirectory, "git-mc") }

// buildAndIsolate builds git-mc, then re-executes this program in a loopback-only network
func (b benchmark) buildAndIsolate() error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	isolate := []string{"env", "MC_SPEED_ISOLATED=1", "unshare", "--net"}
	if os.Geteuid() != 0 {
		isolate = append(isolate, "--map-root-user")
	}
	for _, argv := range [][]string{
		{"env", "CGO_ENABLED=1", "go", "build", "-ldflags=-s -w", "-o", b.getBinaryPath(), "./cmd/git-mc"},
		slices.Concat(isolate, []string{executable}, os.Args[1:]),
	} {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", argv[2], err)
		}
	}
	return nil
}

// setUpEnvironment starts the server, sets a dedicated HOME for subprocesses, and returns the installed agents.
func (b *benchmark) setUpEnvironment() ([]agent, error) {
	if _, err := runCommand("", "", "ip", "link", "set", "lo", "up"); err != nil {
		return nil, err
	}
	launch, err := filepath.Abs(peerScriptsDirectory + "/launch.sh")
	if err != nil {
		return nil, err
	}
	agents := []agent{{"git-mc", []string{b.getBinaryPath(), "--yes"}}}
	if b.peersDirectory != "" {
		if b.peersDirectory, err = filepath.Abs(b.peersDirectory); err != nil {
			return nil, err
		}
		for _, name := range []string{"aider", "codex", "opencode", "pi"} {
			agents = append(agents, agent{name, []string{launch, name}})
		}
	}
	b.server = startServer()
	home := filepath.Join(b.workDirectory, "home")
	for name, value := range map[string]string{
		"HOME": home, "PEERS": b.peersDirectory, "MC_ENDPOINT": b.server.URL, "MC_MODEL": modelName,
		"XDG_CACHE_HOME": home + "/.cache", "XDG_CONFIG_HOME": home + "/.config",
		"XDG_DATA_HOME": home + "/.local/share", "XDG_STATE_HOME": home + "/.local/state",
	} {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	if _, err := runCommand("", "", peerScriptsDirectory+"/configure.sh", home, b.server.URL, modelName, fmt.Sprint(contextSize)); err != nil {
		return nil, err
	}
	// mc.toolCalling skips the tool-calling probe, as a cached probe result would.
	const config = "[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n[mc]\ntoolCalling = native\n"
	return agents, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o644)
}

func readLoadAverage() string {
	data, _ := os.ReadFile("/proc/loadavg")
	return string(data)
}

func computeMedian[T time.Duration | int](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// formatMedianMilliseconds returns the median of durations in milliseconds, or "-" if durations is empty.
func formatMedianMilliseconds(durations []time.Duration) string {
	if len(durations) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f", computeMedian(durations).Seconds()*1000)
}

// printTable prints a Markdown table.
func printTable(header []string, rows [][]string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}
