package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	// supervisorFlag marks the re-executed copy of this program that applies the restrictions inside the new namespaces.
	supervisorFlag = "--sandbox-supervisor"

	minLandlockABI    = 2 // Linux 5.19; earlier versions forbid moving a file between directories
	socketLandlockABI = 9 // from this ABI version, Landlock itself denies access to other processes' sockets
)

// supervisorConfig is passed from the parent to the supervisor as JSON.
type supervisorConfig struct {
	Policy
	Sockets []string // paths to mask with /dev/null
}

var (
	isInitialized  bool
	getLandlockABI = ll.LandlockGetABIVersion
)

// RunIfSupervisor must be the first call in main. In the supervisor process that NewCommand starts, it does not return.
func RunIfSupervisor() {
	isInitialized = true
	if len(os.Args) < 4 || os.Args[1] != supervisorFlag || os.Getpid() != 1 {
		return
	}
	code, err := superviseCommand(os.Args[2], os.Args[3:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "git mc: cannot sandbox the command:", err)
		code = 125
	}
	os.Exit(code)
}

// CheckSupport returns an error if this system cannot sandbox commands.
func CheckSupport() error {
	if !isInitialized {
		return errors.New("this program did not call sandbox.RunIfSupervisor")
	}
	if version, err := getLandlockABI(); err != nil || version < minLandlockABI {
		return errors.New("this kernel has no Landlock, or is older than 5.19")
	}
	// Namespaces are created before exec, so ENOENT for a missing program proves support without running anything.
	_, err := syscall.ForkExec("/proc/self/none", []string{"none"}, &syscall.ProcAttr{Sys: buildNamespaceAttributes()})
	if !errors.Is(err, syscall.ENOENT) {
		return fmt.Errorf("this system forbids user namespaces (%w)", err)
	}
	return nil
}

// NewCommand returns a command that runs argv in a sandbox restricted by policy. CheckSupport must have returned nil.
func NewCommand(policy Policy, argv []string) (*exec.Cmd, error) {
	config := supervisorConfig{Policy: policy.resolvePaths()}
	if version, _ := getLandlockABI(); version < socketLandlockABI {
		config.Sockets = listUnixSockets()
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        append([]string{os.Args[0], supervisorFlag, string(encoded)}, argv...),
		SysProcAttr: buildNamespaceAttributes(),
	}, nil
}

func buildNamespaceAttributes() *syscall.SysProcAttr {
	setgroups, _ := os.ReadFile("/proc/self/setgroups") // "deny" in a rootless container, which a child namespace cannot override
	return &syscall.SysProcAttr{
		Cloneflags:                 unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		Unshareflags:               unix.CLONE_NEWNS, // with Unshareflags the Go runtime also makes the mounts private
		UidMappings:                buildIdentityMappings(os.Geteuid(), "/proc/self/uid_map"),
		GidMappings:                buildIdentityMappings(os.Getegid(), "/proc/self/gid_map"),
		GidMappingsEnableSetgroups: os.Geteuid() == 0 && strings.HasPrefix(string(setgroups), "allow"),
		AmbientCaps:                []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
	}
}

// buildIdentityMappings maps effectiveID to itself. For root it maps every ID in mapPath, so that root can write to another user's work tree.
func buildIdentityMappings(effectiveID int, mapPath string) []syscall.SysProcIDMap {
	ranges, err := os.ReadFile(mapPath)
	if err != nil || os.Geteuid() != 0 {
		return []syscall.SysProcIDMap{{ContainerID: effectiveID, HostID: effectiveID, Size: 1}}
	}
	var mappings []syscall.SysProcIDMap
	for line := range strings.Lines(string(ranges)) {
		var first, hostID, size int
		if _, err := fmt.Sscan(line, &first, &hostID, &size); err == nil {
			mappings = append(mappings, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return mappings
}

// listUnixSockets returns the pathname sockets of the current network namespace,
// and well-known sockets that are commonly mounted into containers.
func listUnixSockets() []string {
	tmux, _, _ := strings.Cut(os.Getenv("TMUX"), ",")
	paths := []string{
		tmux, os.Getenv("SSH_AUTH_SOCK"), strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"),
		os.Getenv("XDG_RUNTIME_DIR") + "/bus", "/run/dbus/system_bus_socket", "/var/run/docker.sock",
	}
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); found {
			paths = append(paths, "/"+path)
		}
	}
	return resolveExistingPaths(paths)
}
