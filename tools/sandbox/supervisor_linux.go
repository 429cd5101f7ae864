package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"
)

// superviseCommand applies the restrictions in encodedConfig, runs argv and returns its exit code. This
// process is PID 1 of the namespace, so its exit kills every process that the command started.
func superviseCommand(encodedConfig string, argv []string) (int, error) {
	runtime.LockOSThread() // capabilities are per thread, and this thread starts the command
	var config supervisorConfig
	if err := json.Unmarshal([]byte(encodedConfig), &config); err != nil {
		return 0, err
	}
	for _, step := range []func() error{config.setUpMounts, enableLoopback, config.applyLandlock, dropCapabilities} {
		if err := step(); err != nil {
			return 0, err
		}
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true} // a script's "kill 0" must not signal the supervisor
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil) // reaps orphans too
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, err
		case pid == cmd.Process.Pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == cmd.Process.Pid:
			return status.ExitStatus(), nil
		}
	}
}

// setUpMounts makes every path read-only except the writable directories. Landlock alone
// can protect neither .git inside a writable directory nor file modes and timestamps.
func (c supervisorConfig) setUpMounts() error {
	dir, err := unix.Getwd()
	if err != nil {
		return err
	}
	// This fails in containers that mask parts of /proc, which only affects ps and similar tools.
	_ = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	for _, socket := range c.Sockets {
		if info, err := os.Stat(socket); err == nil && info.Mode()&os.ModeSocket != 0 {
			if err := unix.Mount(os.DevNull, socket, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
				return fmt.Errorf("masking %s: %w", socket, err)
			}
		}
	}
	// Clone each writable tree, including its submounts, before the root becomes read-only.
	trees := make([]int, len(c.Writable))
	for i, path := range c.Writable {
		if trees[i], err = unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE); err != nil {
			return fmt.Errorf("opening %s: %w", path, err)
		}
	}
	// A path that is a mount point anywhere in the namespace cannot be renamed. The writable trees then cover
	// these mounts, so that moving a file into such a directory does not cross a mount.
	for _, path := range c.Pinned {
		if err := mountOnItself(path); err != nil {
			return fmt.Errorf("pinning %s: %w", path, err)
		}
	}
	if err := makeReadOnly("/"); err != nil {
		return err
	}
	for i, path := range c.Writable {
		if err := unix.MoveMount(trees[i], "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return fmt.Errorf("mounting %s: %w", path, err)
		}
	}
	for _, path := range c.ReadOnly {
		if err := unix.Mount(path, path, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return fmt.Errorf("mounting %s: %w", path, err)
		}
		if err := makeReadOnly(path); err != nil {
			return err
		}
	}
	return os.Chdir(dir) // the working directory still refers to the directory under the new mounts
}

// mountOnItself makes path a mount point. Unlike mount(2), it does not follow a symlink.
func mountOnItself(path string) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func makeReadOnly(mount string) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, mount, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("making %s read-only: %w", mount, err)
	}
	return nil
}

// applyLandlock adds what mounts cannot: it denies access to devices, FIFOs and other processes' sockets, and forbids further mounts.
func (c supervisorConfig) applyLandlock() error {
	// A private devpts instance lets a test open a pty, and hides the user's terminals.
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	rules := []landlock.Rule{landlock.RODirs("/"), landlock.RWDirs(c.Writable...).WithRefer()}
	if unix.Mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == nil {
		devices = append(devices, "/dev/ptmx")
		rules = append(rules, landlock.RWDirs("/dev/pts").WithIoctlDev())
	}
	rules = append(rules, landlock.RWFiles(devices...).WithIoctlDev().IgnoreIfMissing())
	return landlock.V9.BestEffort().RestrictPaths(rules...)
}

func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// dropCapabilities removes the capabilities that would let the command undo the mounts. Root retains its file capabilities.
func dropCapabilities() error {
	retained := []uintptr{unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID, unix.CAP_NET_BIND_SERVICE}
	for capability := range uintptr(64) {
		if slices.Contains(retained, capability) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0 // this clears the ambient set too
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // the supervisor retains its capabilities, so the command must not ptrace it
}
