//go:build linux && amd64

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// clockRate is the number of instructions in one second of guest time. It is
// more than Bochs can run in a real second, so that the guest's clock lags.
const clockRate = 200_000_000

// The two ports write to descriptors that Bochs inherits. Debian's build has
// no null display; "term" draws on a pseudo-terminal that nobody reads.
var bochsrc = fmt.Sprintf(`
cpu: model=corei7_skylake_x, ips=%d, reset_on_triple_fault=0
memory: guest=%[2]d, host=%[2]d
romimage: file=rom
vgaromimage: file=/usr/share/vgabios/vgabios.bin
optramimage1: file=ram, address=%#x
clock: sync=none
com1: enabled=1, mode=file, dev=/dev/fd/3
parport1: enabled=1, file=/dev/fd/4
display_library: term
pci: enabled=0
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
error: action=ignore
info: action=ignore
`, clockRate, memorySize>>20, imageBase)

var kernelOptions = []string{
	"console=ttyS0,115200 printk.time=0",
	"panic=-1 reboot=t", // A panic or reboot becomes a triple fault, which ends Bochs.
	// Linux turns AVX off when it sees the XSAVE sizes that Bochs gives for these.
	"clearcpuid=xsaves,xsavec,pku",
	"sysctl.vm.overcommit_memory=1", // a test of far offsets maps more than there is, and touches little
	// The rest saves time.
	fmt.Sprintf("tsc_early_khz=%d tsc=reliable", clockRate/1000),
	"acpi=off pci=off nolapic mitigations=off cryptomgr.notests init_on_alloc=0 audit=0",
	"i8042.nokbd i8042.noaux rodata=off lsm=capability",
	// Each of the BPF steps would parse the kernel's type information.
	"initcall_blacklist=trace_eval_init,tracer_init_tracefs,ftrace_check_for_weak_functions," +
		"bpf_rstat_kfunc_init,bpf_prog_test_run_init,bpf_tcp_ca_kfunc_init,bpf_key_sig_kfuncs_init,kfunc_init,cubictcp_register," +
		"crypto_kdf108_init,blake2s_mod_init,inet6_init,slab_sysfs_init,load_system_certificate_list,init_ima,init_evm",
}

// A machine is Bochs running Linux.
type machine struct {
	kernel  string
	verbose bool
}

// boot runs the job in initramfs, relays its output and returns its exit status.
func (m machine) boot(ctx context.Context, initramfs []byte) (int, error) {
	dir, err := os.MkdirTemp("", "avx512vm")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if err := m.prepare(dir, initramfs); err != nil {
		return 0, err
	}
	console, com1, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	output, parport1, err := os.Pipe()
	if err != nil {
		return 0, err
	}

	var bochsLog, consoleLog bytes.Buffer
	bochs := exec.CommandContext(ctx, "bochs-bin", "-q", "-f", "bochsrc", "-rc", "debugger")
	bochs.Dir = dir
	bochs.Env = []string{"TERM=vt100"}
	bochs.Stderr = &bochsLog
	bochs.ExtraFiles = []*os.File{com1, parport1}
	bochs.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := bochs.Start(); err != nil {
		return 0, fmt.Errorf("starting Bochs, which scripts/install-avx512vm provides: %w", err)
	}
	com1.Close()
	parport1.Close()
	relayed := make(chan error)
	go func() {
		_, err := io.Copy(os.Stdout, output)
		relayed <- err
	}()

	var messages io.Writer = &consoleLog
	if m.verbose {
		messages = os.Stderr
	}
	status, reported := awaitExit(io.TeeReader(console, messages))
	// How Bochs ends says nothing: only the guest's report counts.
	_ = bochs.Process.Kill()
	_ = bochs.Wait()
	err = <-relayed
	switch {
	case reported:
		return status, err
	case ctx.Err() != nil:
		return 0, fmt.Errorf("stopped the guest: %w\n%s", context.Cause(ctx), &consoleLog)
	default:
		return 0, fmt.Errorf("the guest stopped with no exit status:\n%s%s", &consoleLog, &bochsLog)
	}
}

// prepare writes the files that Bochs reads.
func (m machine) prepare(dir string, initramfs []byte) error {
	options := strings.Join(kernelOptions, " ")
	if !m.verbose {
		options += " quiet"
	}
	ram, entry, err := memoryImage(m.kernel, options, initramfs)
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"bochsrc":  []byte(bochsrc),
		"debugger": []byte("continue\nquit\n"), // Debian's build starts in its debugger.
		"ram":      ram,
		"rom":      rom(entry),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// awaitExit reads the console until the guest reports an exit status or the machine stops.
func awaitExit(console io.Reader) (status int, reported bool) {
	for lines := bufio.NewReader(console); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return 0, false // A line cut short might hold part of a number.
		}
		if _, err := fmt.Sscanf(line, exitReport, &status); err == nil {
			return status, true
		}
	}
}
