package bench

import (
	"fmt"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// eachShape names a benchmark after each shape. Choose the threads with -cpu.
func eachShape(b *testing.B, name string, shapes [][]int, run func(b *testing.B, shape []int)) {
	for _, shape := range shapes {
		label := fmt.Sprint(name, "/", shape[0])
		for _, size := range shape[1:] {
			label += fmt.Sprint("x", size)
		}
		b.Run(label, func(b *testing.B) { run(b, shape) })
	}
}

// rowShapes fit the second-level cache, the third and neither.
var rowShapes = [][]int{{64, 768}, {2048, 384}, {4096, 4096}}

func BenchmarkLinearBackward(b *testing.B) {
	shapes := [][]int{{16, 768, 768}, {128, 768, 768}, {2048, 384, 1536}, {2048, 1536, 384}, {4096, 256, 1024}, {512, 2048, 2048}}
	for _, f := range []kernels.Activation{kernels.Identity, kernels.GELU} {
		eachShape(b, f.String(), shapes, func(b *testing.B, shape []int) {
			rows, inputs, outputs := shape[0], shape[1], shape[2]
			x, dx, dw := gapless[float32](b, rows, inputs), gapless[float32](b, rows, inputs), gapless[float32](b, outputs, inputs)
			w, out, dbias := packed(b, dw), gapless[float32](b, rows, outputs), make([]float32, outputs)
			opts := kernels.LinearOptions{Bias: make([]float32, outputs), Activation: f}
			if f != kernels.Identity {
				opts.PreActivation = gapless[float32](b, rows, outputs)
			}
			compare(b, func() error { return kernels.Linear(out, x, w, opts) },
				func() error { return kernels.LinearBackward(dx, dw, dbias, out, x, w, opts) })
		})
	}
}

func BenchmarkActivateBackward(b *testing.B) {
	for f := kernels.ReLU; f <= kernels.Sigmoid; f++ {
		eachShape(b, f.String(), rowShapes[:2], func(b *testing.B, shape []int) {
			dx, dout, x := gapless[float32](b, shape[0], shape[1]), gapless[float32](b, shape[0], shape[1]), gapless[float32](b, shape[0], shape[1])
			compare(b, func() error { return kernels.Activate(dx, x, f, kernels.Options{}) },
				func() error { return kernels.ActivateBackward(dx, dout, x, f, kernels.Options{}) })
		})
	}
}

func BenchmarkGatedBackward(b *testing.B) {
	for f := kernels.ReLU; f <= kernels.Sigmoid; f++ {
		eachShape(b, f.String(), rowShapes[:2], func(b *testing.B, shape []int) {
			matrix := func() tensor.Matrix[float32] { return gapless[float32](b, shape[0], shape[1]) }
			dgate, dx, dout, gate, x := matrix(), matrix(), matrix(), matrix(), matrix()
			compare(b, func() error { return kernels.Gated(dx, gate, x, f, kernels.Options{}) },
				func() error { return kernels.GatedBackward(dgate, dx, dout, gate, x, f, kernels.Options{}) })
		})
	}
}

func BenchmarkNormBackward(b *testing.B) {
	for _, name := range []string{"LayerNorm", "RMSNorm", "QKNorm"} {
		eachShape(b, name, rowShapes, func(b *testing.B, shape []int) {
			dx, dout, x := gapless[float32](b, shape[0], shape[1]), gapless[float32](b, shape[0], shape[1]), gapless[float32](b, shape[0], shape[1])
			opts := kernels.NormOptions{Heads: 1}
			if name == "QKNorm" {
				opts.Heads = x.Cols / 64
			}
			p := gapless[float32](b, 4, x.Cols/opts.Heads)
			if name == "LayerNorm" {
				compare(b, func() error { return kernels.LayerNorm(dx, x, p.Row(0), p.Row(1), 1e-5, opts) },
					func() error { return kernels.LayerNormBackward(dx, p.Row(2), p.Row(3), dout, x, p.Row(0), 1e-5, opts) })
				return
			}
			compare(b, func() error { return kernels.RMSNorm(dx, x, p.Row(0), 1e-5, opts) },
				func() error { return kernels.RMSNormBackward(dx, p.Row(2), dout, x, p.Row(0), 1e-5, opts) })
		})
	}
}

// The shapes are tokens × width × vocabulary.
func BenchmarkEmbedBackward(b *testing.B) {
	eachShape(b, "float32", [][]int{{2048, 384, 30522}, {2048, 384, 2}}, func(b *testing.B, shape []int) {
		out, dw, ids := gapless[float32](b, shape[0], shape[1]), gapless[float32](b, shape[2], shape[1]), testkit.Seed(b, 1).Indices(shape[0], shape[2])
		w := packed(b, dw)
		compare(b, func() error { return kernels.Embed(out, w, ids, kernels.Options{}) },
			func() error { return kernels.EmbedBackward(dw, out, ids, kernels.Options{}) })
	})
}

// The backward call here includes the forward one's work.
func BenchmarkCrossEntropyBackward(b *testing.B) {
	eachShape(b, "smoothed", [][]int{{307, 384, 30522}, {4096, 256, 4096}}, func(b *testing.B, shape []int) {
		x, dx, dw := gapless[float32](b, shape[0], shape[1]), gapless[float32](b, shape[0], shape[1]), gapless[float32](b, shape[2], shape[1])
		w, labels, dbias := packed(b, dw), testkit.Seed(b, 1).Indices(x.Rows, dw.Rows), make([]float32, dw.Rows)
		opts := kernels.CrossEntropyOptions{Smoothing: 0.1}
		compare(b, func() error { return errorOf(kernels.CrossEntropy(x, w, labels, opts)) },
			func() error { return errorOf(kernels.CrossEntropyBackward(dx, dw, dbias, 1, x, w, labels, opts)) })
	})
}

// BenchmarkUpdate times what follows a backward pass.
func BenchmarkUpdate(b *testing.B) {
	const rows, cols = 8192, 1024
	w, gradient := gapless[float32](b, rows, cols), gapless[float32](b, rows, cols).Data
	mean, square, panels, limit := make([]float32, rows*cols), make([]float32, rows*cols), packed(b, w), 1000.0
	run := func(name string, call func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				testkit.Must(b, call())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/(rows*cols), "ns/parameter")
		})
	}
	run("ClipNorm", func() error {
		limit *= 0.999 // so that it clips each time
		return errorOf(kernels.ClipNorm([][]float32{gradient}, limit, kernels.Options{}))
	})
	run("AdamW", func() error { return kernels.AdamW(w.Data, mean, square, gradient, 10, 1e-4, kernels.AdamWOptions{}) })
	run("PackRows", func() error { return kernels.PackRows(panels, 0, w) })
}

func errorOf(_ float64, err error) error { return err }
