// Package gomlx registers heed as a backend of GoMLX's compute layer, under the name "heed".
//
//	import _ "github.com/heed/heed/backend/gomlx"
//
//	backend, err := compute.NewWithConfig("heed") // or GOMLX_BACKEND=heed
//
// It wraps the stock Go backend. heed runs attention, dense layers, matrix products, convolutions,
// softmax, norms, activations and RoPE, their fused gradients, and the arithmetic between them, in float32
// and 16 bits and with quantised weights. The graph is cut around those, and the stock backend runs the other pieces.
//
// Options after "heed:" are the stock backend's. Its parallelism and intra_call_parallelism also
// limit heed's goroutines.
package gomlx

//go:generate go run ./internal/forward

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/xsync"

	"github.com/heed/heed/kernels"
)

const name = "heed"

func init() { compute.Register(name, newBackend) }

// RegisterAsGo makes the name "go" give heed too, for hosts such as hugot that ask for the stock backend
// by name. Call it at start-up, before any backend is made. gobackend.New still gives the stock one.
func RegisterAsGo() { compute.Register(gobackend.BackendName, newBackend) }

type backend struct {
	compute.Backend // the stock one
	profiler
	capabilities compute.Capabilities
	threads      int
	life         xsync.Lifecycle
}

func newBackend(config string) (compute.Backend, error) {
	stock, err := gobackend.New(config)
	if err != nil {
		return nil, err
	}
	capabilities := stock.Capabilities().Clone()
	capabilities.Operations[compute.OpTypeFusedScaledDotProductAttentionVJP] = true
	capabilities.Profiling.GoCPUProfileAnnotationRewrite = false
	return &backend{Backend: stock, capabilities: capabilities, threads: threadLimit(config)}, nil
}

// threadLimit reads heed's Threads from options that the stock backend has accepted.
func threadLimit(config string) (threads int) {
	for option := range strings.SplitSeq(config, ",") {
		key, text, _ := strings.Cut(option, "=")
		n, _ := strconv.Atoi(text)
		if key == "parallelism" && n == 0 {
			n = 1 // no workers
		}
		if (key == "parallelism" || key == "intra_call_parallelism") && n > 0 && (threads == 0 || n < threads) {
			threads = n
		}
	}
	return threads
}

func (b *backend) Name() string   { return name }
func (b *backend) String() string { return name }

func (b *backend) Description() string {
	return fmt.Sprintf("heed (%s) over %s", kernels.ISA(), b.Backend.Description())
}

// Capabilities are the stock backend's and attention's gradient, but heed's workers carry no labels for Go's CPU profiler.
func (b *backend) Capabilities() compute.Capabilities { return b.capabilities }

func (b *backend) Builder(name string) compute.Builder {
	graph := &builder{Builder: b.Backend.Builder(name), backend: b, values: map[compute.Value]*value{}}
	graph.main = graph.wrap(graph.Builder.Main(), nil)
	return graph
}

func (b *backend) Finalize() { b.life.Finalize(b.Backend.Finalize) }

func (b *backend) BufferFromFlatData(device compute.DeviceNum, flat any, shape shapes.Shape) (compute.Buffer, error) {
	stock, err := b.Backend.BufferFromFlatData(device, flat, shape)
	if err != nil {
		return nil, err
	}
	return &buffer{stock, b}, nil
}

func (b *backend) NewSharedBuffer(device compute.DeviceNum, shape shapes.Shape) (compute.Buffer, any, error) {
	stock, flat, err := b.Backend.NewSharedBuffer(device, shape)
	if err != nil {
		return nil, nil, err
	}
	return &buffer{stock, b}, flat, nil
}

// A buffer is the stock backend's, but names heed as its owner.
type buffer struct {
	compute.Buffer
	owner *backend
}

func (b *buffer) Backend() compute.Backend { return b.owner }

func stockBuffer(b compute.Buffer) compute.Buffer {
	if ours, ok := b.(*buffer); ok {
		return ours.Buffer
	}
	return b
}
