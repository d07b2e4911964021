//go:build linux && amd64

package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// failed is the exit status when the fault is not the program's.
const failed = 125

func main() {
	log.SetFlags(0)
	log.SetPrefix("avx512vm: ")
	if os.Args[0] == initPath {
		log.Fatal(serve())
	}

	var m machine
	flag.StringVar(&m.kernel, "kernel", "/var/cache/avx512vm/vmlinux", "the guest's uncompressed kernel")
	flag.BoolVar(&m.verbose, "v", false, "show the guest's boot messages")
	limit := flag.Duration("limit", 30*time.Minute, "real time after which the guest counts as hung")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Print("usage: avx512vm [flags] program [arguments]")
		flag.PrintDefaults()
		os.Exit(failed)
	}

	status, err := run(m, *limit, flag.Args())
	if err != nil {
		log.Print(err)
		status = failed
	}
	os.Exit(status)
}

// run runs a command on the machine and returns its exit status.
func run(m machine, limit time.Duration, command []string) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("still running after %v; see -limit", limit))
	defer cancel()

	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	if command[0], err = filepath.Abs(command[0]); err != nil {
		return 0, err
	}
	initramfs, err := pack(job{Dir: dir, Args: command, Env: guestEnv(os.Environ())}, os.Getenv("HEED_VECTORS"))
	if err != nil {
		return 0, err
	}
	return m.boot(ctx, initramfs)
}
