//go:build unix

package main

import (
	"syscall"
	"time"
)

// cpuTime returns what the process has used, which other programs disturb less than they do the clock.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
