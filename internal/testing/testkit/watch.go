package testkit

import (
	"reflect"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
)

// Watch has the named microkernel show its arguments to watch before each call, until t ends.
// Of a kernel for each storage type, it watches float32's.
func Watch(t *testing.T, watch func(args reflect.Value), name string) {
	table := *isa.Active()
	slot := reflect.ValueOf(&table).Elem().FieldByName(name)
	if slot.Kind() == reflect.Array {
		slot = slot.Index(int(micro.Float32))
	}
	kernel := reflect.ValueOf(slot.Interface())
	slot.Set(reflect.MakeFunc(slot.Type(), func(args []reflect.Value) []reflect.Value {
		watch(args[0])
		return kernel.Call(args)
	}))
	t.Cleanup(isa.Use(&table))
}

// OneThread checks that call runs the named microkernel, and never on a worker.
func OneThread(t *testing.T, name string, call func()) {
	t.Helper()
	Procs(t, 4)
	var calls, onWorkers atomic.Int64
	Watch(t, func(reflect.Value) {
		if calls.Add(1); strings.Contains(string(debug.Stack()), "(*worker).serve") {
			onWorkers.Add(1)
		}
	}, name)
	for range 10 { // a worker that is slow to wake misses a call
		call()
	}
	if calls.Load() == 0 || onWorkers.Load() > 0 {
		t.Errorf("%s ran %d times, %d of them on workers", name, calls.Load(), onWorkers.Load())
	}
}
