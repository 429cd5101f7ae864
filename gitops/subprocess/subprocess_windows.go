package subprocess

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	jobsByCommand sync.Map // *exec.Cmd to the windows.Handle of its job object
	// os/exec closes the handle of the initial thread, so ResumeThread cannot be used.
	ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
)

func detachProcess(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

// startProcessGroup starts cmd in a job object, whose processes are all killed when its handle is closed.
// The process is suspended until it is in the job, so that no descendant is outside it.
func startProcessGroup(cmd *exec.Cmd) error {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return fmt.Errorf("cannot create a job object: %w", err)
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	if err = cmd.Start(); err == nil {
		if err = resumeInJob(job, cmd.Process.Pid); err == nil {
			jobsByCommand.Store(cmd, job)
			return nil
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	_ = windows.CloseHandle(job)
	return err
}

func resumeInJob(job windows.Handle, processID int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return fmt.Errorf("cannot configure the job object: %w", err)
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(processID))
	if err != nil {
		return fmt.Errorf("cannot open process %d: %w", processID, err)
	}
	defer windows.CloseHandle(process) //nolint:errcheck // the handle is valid
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return fmt.Errorf("cannot assign process %d to the job object: %w", processID, err)
	}
	if status, _, _ := ntResumeProcess.Call(uintptr(process)); status != 0 {
		return fmt.Errorf("cannot resume process %d: %w", processID, windows.NTStatus(status))
	}
	return nil
}

// KillProcessGroup kills cmd, which StartIsolated started, and its descendants.
func KillProcessGroup(cmd *exec.Cmd) {
	if job, isRunning := jobsByCommand.LoadAndDelete(cmd); isRunning {
		_ = windows.TerminateJobObject(job.(windows.Handle), 1) // closing alone would set exit code 0
		_ = windows.CloseHandle(job.(windows.Handle))
	}
}

// findShell returns the bash of Git for Windows. The bash on PATH can be the WSL launcher.
var findShell = sync.OnceValue(func() string {
	execPath, _ := exec.Command("git", "--exec-path").Output() // on error, no candidate exists
	return selectGitBash(strings.TrimSpace(string(execPath)), func(path string) bool {
		_, err := exec.LookPath(path)
		return err == nil
	})
})
