//go:build linux && amd64

package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

const (
	initPath = "/init" // where the guest keeps its copy of avx512vm
	jobPath  = "/job"

	// exitReport is the console line with which the guest ends a run.
	exitReport = "avx512vm: exit status %d"
)

// A job is the command that the guest runs.
type job struct {
	Dir       string
	Args, Env []string
}

// serve is the guest's first process. It runs the job, reports on the kernel's
// console, and stops the machine.
func serve() error {
	for dir, kind := range map[string]string{"/dev": "devtmpfs", "/proc": "proc", "/sys": "sysfs"} {
		if err := unix.Mount(kind, dir, kind, 0, ""); err != nil {
			return fmt.Errorf("mounting %s: %w", dir, err)
		}
	}
	status, err := runJob()
	report := fmt.Sprintf(exitReport, status)
	if err != nil {
		report = err.Error()
	}
	const critical = "<2>" // printed even by a quiet kernel
	if err := os.WriteFile("/dev/kmsg", []byte(critical+report+"\n"), 0); err != nil {
		return err
	}
	return unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

func runJob() (status int, err error) {
	if x := cpu.X86; !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512BW || !x.HasAVX512VL {
		return 0, errors.New("the kernel did not enable AVX-512")
	}
	file, err := os.Open(jobPath)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var j job
	if err := gob.NewDecoder(file).Decode(&j); err != nil {
		return 0, err
	}
	cmd := exec.Cmd{Path: j.Args[0], Args: j.Args, Env: j.Env, Dir: j.Dir, Stdout: printer{}, Stderr: printer{}}
	err = cmd.Run()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		return exitStatus(exit.ProcessState), nil
	}
	if err != nil {
		return 0, fmt.Errorf("%w (is it a static linux/amd64 program, built with CGO_ENABLED=0?)", err)
	}
	return 0, nil
}

func exitStatus(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// A printer writes straight to the parallel port. A serial port would be held
// to its baud rate, and under Bochs it stalls when an interrupt is lost.
type printer struct{}

func (printer) Write(p []byte) (int, error) {
	const data, control, ready, strobe = 0x378, 0x37a, 0x0c, 0x01

	runtime.LockOSThread() // Access to ports is granted to a thread.
	defer runtime.UnlockOSThread()
	if err := unix.Ioperm(data, control-data+1, 1); err != nil {
		return 0, err
	}
	for _, b := range p {
		outb(data, b)
		outb(control, ready|strobe)
		outb(control, ready)
	}
	return len(p), nil
}

func outb(port uint16, value byte)
