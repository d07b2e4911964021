package kernels_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

var formats = []kernels.Format{
	kernels.Q8_0, kernels.Q4_0, kernels.Q4_1, kernels.Q5_0, kernels.Q5_1, kernels.Q4_K, kernels.Q5_K, kernels.Q6_K,
	kernels.Q2_K, kernels.Q3_K, kernels.IQ4_NL, kernels.IQ4_XS, kernels.MXFP4,
}

var allFormats = append(slices.Clone(formats), kernels.INT8, kernels.BF16)

func blockFormat(f kernels.Format) reference.BlockFormat { return reference.BlockFormats[f.String()] }

func randomBlocks(t testing.TB, s testkit.Source, f kernels.Format, weights int) []byte {
	blocks := testkit.Guarded[byte](t, weights/blockFormat(f).Weights*blockFormat(f).Bytes, s.Chance(2))
	blockFormat(f).Randomize(blocks, s)
	return blocks
}

func newQuantized(t testing.TB, f kernels.Format, rows, cols int) *kernels.Weights {
	w, err := kernels.NewQuantizedWeights(f, rows, cols)
	testkit.Must(t, err)
	return w
}

func packedBlocks(t testing.TB, f kernels.Format, rows, cols int, blocks []byte) *kernels.Weights {
	w := newQuantized(t, f, rows, cols)
	testkit.Must(t, kernels.PackBlocks(w, 0, blocks))
	return w
}

// readBack returns all the weights, in order.
func readBack(t testing.TB, w *kernels.Weights) []float32 {
	ids, out := make([]int, w.Rows()), tensor.RowMajor(make([]float32, w.Rows()*w.Cols()), w.Rows(), w.Cols())
	for i := range ids {
		ids[i] = i
	}
	testkit.Must(t, kernels.Embed(out, w, ids, kernels.Options{}))
	return out.Data
}

func applied(t testing.TB, x tensor.Matrix[float32], w *kernels.Weights, opts kernels.LinearOptions) tensor.Matrix[float32] {
	out := tensor.RowMajor(make([]float32, x.Rows*w.Rows()), x.Rows, w.Rows())
	testkit.Must(t, kernels.Linear(out, x, w, opts))
	return out
}

// inBands packs rows in bands of random heights, all at once.
func inBands(t *testing.T, s testkit.Source, rows int, pack func(first, rows int) error) {
	var group sync.WaitGroup
	for first := 0; first < rows; {
		start, n := first, min(testkit.Pick(s, 1, 16, 32, s.Between(1, 40)), rows-first)
		group.Add(1)
		go func() {
			defer group.Done()
			if err := pack(start, n); err != nil {
				t.Error(err)
			}
		}()
		first += n
	}
	group.Wait()
}

// snap moves x to values that the format's rounding leaves as they are.
func snap(f kernels.Format, x tensor.Matrix[float32]) tensor.Matrix[float32] {
	for r := range x.Rows {
		row := x.Row(r)
		for k, step := range reference.RoundingSteps(reference.Widen(row), reference.Span(f.String())) {
			if row[k] = float32(math.Round(float64(row[k])/step) * step); f == kernels.BF16 {
				row[k] = tensor.ToBFloat16(row[k]).Float32()
			}
		}
	}
	return x
}

// randomWeights returns weights in any format, packed in bands, and what they stand for.
func randomWeights(t *testing.T, s testkit.Source, f kernels.Format, rows, cols int) (w *kernels.Weights, values []float64) {
	w = newQuantized(t, f, rows, cols)
	if rowBytes, err := f.RowBytes(cols); err == nil {
		blocks := randomBlocks(t, s, f, rows*cols)
		inBands(t, s, rows, func(first, n int) error { return kernels.PackBlocks(w, first, blocks[first*rowBytes:][:n*rowBytes]) })
		return w, blockFormat(f).Decode(blocks)
	}
	floats := testkit.Matrix[float32](s, rows, cols)
	testkit.Must(t, kernels.PackRows(w, 0, floats))
	for r := range rows {
		values = append(values, reference.Quantize(f.String(), floats.Row(r))...)
	}
	return w, values
}

func FuzzQuantizedLinear(f *testing.F) {
	for seed := range testkit.Rounds(240) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.Procs(t, 4)
		s, format := testkit.Seed(t, seed), allFormats[uint(seed)%uint(len(allFormats))]
		rows, cols, depth := productShape(s)
		unit := max(blockFormat(format).Weights, 1)
		depth = (depth + unit - 1) / unit * unit
		w, weights := randomWeights(t, s, format, cols, depth)
		testkit.Close(t, "weights", readBack(t, w), weights, 0, 1e-7)

		x, bias := snap(format, testkit.Matrix[float32](s, rows, depth)), testkit.Slice[float32](s, cols)
		var want, magnitudes []float64
		for _, inputs := range rowsOf(x) {
			for c := range cols {
				sum, magnitude := reference.SumOfProducts(inputs, weights[c*depth:])
				want, magnitudes = append(want, sum+float64(bias[c])), append(magnitudes, magnitude+math.Abs(float64(bias[c])))
			}
		}
		out, residual := testkit.Matrix[float32](s, rows, cols), testkit.Matrix[float32](s, rows, cols)
		testkit.EachISA(t, func(t *testing.T) {
			opts := kernels.LinearOptions{Bias: bias, Threads: s.IntN(5)}
			testkit.OnlyWrites(t, out.SplitHeads(1), func() error { return kernels.Linear(out, x, w, opts) })
			for i := range want {
				closeToSum(t, out, i/cols, i%cols, want[i], magnitudes[i])
			}

			opts.Activation = testkit.Pick(s, kernels.Identity, kernels.ReLU, kernels.GELU, kernels.SiLU)
			testkit.Must(t, kernels.Activate(out, out, opts.Activation, kernels.Options{}))
			fused := testkit.Matrix[float32](s, rows, cols)
			if opts.Residual = testkit.Pick(s, tensor.Matrix[float32]{}, residual, fused); opts.Residual.Rows > 0 {
				testkit.Must(t, kernels.Add(out, out, opts.Residual, kernels.Options{}))
			}
			testkit.Must(t, kernels.Linear(fused, x, w, opts))
			testkit.SameBits(t, "with activation and residual", elementsOf(fused), elementsOf(out))
		})
	})
}

// The shapes cross the edges of tiles of rows, bands of rows, strips and calls.
func TestQuantizedRowsAreTheSameAloneAndTogether(t *testing.T) {
	testkit.Procs(t, 4)
	shapes := [][3]int{{23, 256, 81}, {67, 2304, 17}, {139, 8192, 3}, {2, 1<<20 + 256, 1}, {607, 512, 65}}
	if testing.Short() {
		shapes = shapes[:2]
	}
	s := testkit.Seed(t, 1)
	for i, format := range slices.Concat(allFormats, allFormats[len(formats)-1:]) {
		shape := shapes[i%len(shapes)]
		rows, depth, cols := shape[0], shape[1], shape[2]
		w, weights := randomWeights(t, s, format, cols, depth)
		x := testkit.Matrix[float32](s, rows, depth)
		last, size := reference.SumOfProducts(reference.Widen(x.Row(rows-1)), weights[(cols-1)*depth:])
		testkit.EachISA(t, func(t *testing.T) {
			together := applied(t, x, w, kernels.LinearOptions{Threads: 4})
			testkit.Close(t, "the last output", together.Data[rows*cols-1:], []float64{last}, 0.05*size/math.Sqrt(float64(depth)), 0)
			for r := range rows {
				alone := applied(t, tensor.RowMajor(x.Row(r), 1, depth), w, kernels.LinearOptions{Threads: 1})
				testkit.SameBits(t, fmt.Sprint(format, " row ", r), together.Row(r), alone.Data)
			}
		})
	}
}

func TestQuantizedBitsWithAnyPrefetch(t *testing.T) {
	defer func(before int) { isa.StreamPrefetch = before }(isa.StreamPrefetch)
	testkit.EachISA(t, func(t *testing.T) {
		s := testkit.Seed(t, 1)
		for _, format := range formats {
			const rows, depth, cols = 3, 512, 83
			w, x := packedBlocks(t, format, cols, depth, randomBlocks(t, s, format, cols*depth)), testkit.Matrix[float32](s, rows, depth)
			with := func(prefetch int) []float32 {
				isa.StreamPrefetch = prefetch
				return applied(t, x, w, kernels.LinearOptions{}).Data
			}
			testkit.SameBits(t, format.String(), slices.Concat(with(micro.PrefetchNear), with(micro.PrefetchFar)), slices.Repeat(with(micro.PrefetchNone), 2))
		}
	})
}

func TestQuantizedDigests(t *testing.T) {
	testkit.Digests(t, "quantized", func(t *testing.T, record func(string, []float32)) {
		s := testkit.Seed(t, 1)
		for _, format := range formats {
			const rows, depth, cols = 15, 512, 83
			w, x := packedBlocks(t, format, cols, depth, randomBlocks(t, s, format, cols*depth)), testkit.Matrix[float32](s, rows, depth)
			for r, size := range []float32{0, 1e-42, 1e-37, 1e-30, 1e30, 3e37} {
				for k := range depth {
					x.Row(r)[k] *= size
				}
			}
			record(format.String()+" weights", readBack(t, w))
			record(format.String(), applied(t, x, w, kernels.LinearOptions{Bias: testkit.Slice[float32](s, cols)}).Data)
		}
	})
}

// The depths end in part of a span, and in part of a block. Products of 2⁻⁵⁶ cancel to the least that BF16's sums can be.
func TestQuantizedOwnFormatDigests(t *testing.T) {
	testkit.Digests(t, "quantized-own", func(t *testing.T, record func(string, []float32)) {
		s := testkit.Seed(t, 1)
		for _, format := range []kernels.Format{kernels.INT8, kernels.BF16} {
			largest := map[kernels.Format]float32{kernels.INT8: 1e33, kernels.BF16: 3e37}[format]
			for _, depth := range []int{5, 576, 301} {
				const rows, cols = 23, 83
				sizes := []float32{0, 1e-42, 1e-37, 0x1p-56, 0x1p-54, 1e30, 3e37}
				floats, x := testkit.Matrix[float32](s, cols, depth), testkit.Matrix[float32](s, rows, depth)
				for i, size := range sizes {
					for k := range depth {
						floats.Row(i)[k] *= min(size, largest)
						x.Row(i)[k] *= size
					}
				}
				w := newQuantized(t, format, cols, depth)
				testkit.Must(t, kernels.PackRows(w, 0, floats))
				name := fmt.Sprint(format, " of depth ", depth)
				record(name+", weights", readBack(t, w))
				record(name, applied(t, x, w, kernels.LinearOptions{}).Data)
				record(name+", few rows", applied(t, x.SliceRows(2, 9), w, kernels.LinearOptions{Bias: testkit.Slice[float32](s, cols)}).Data)
			}
		}
	})
}

func TestQuantizedOwnFormatsRoundTheirInputs(t *testing.T) {
	testkit.EachISA(t, func(t *testing.T) {
		product := func(f kernels.Format, weights, inputs []float32) []float32 {
			w := newQuantized(t, f, 1, len(weights))
			testkit.Must(t, kernels.PackRows(w, 0, tensor.RowMajor(weights, 1, len(weights))))
			return applied(t, tensor.RowMajor(inputs, 1, len(inputs)), w, kernels.LinearOptions{}).Data
		}
		for input, want := range map[float32]float32{1 + 0x1p-8: 1, 1 + 0x3p-8: 1 + 0x1p-6, 0x1p-56: 0x1p-56, 0x1.fp-57: 0, testkit.Inf: testkit.Inf} {
			testkit.SameBits(t, fmt.Sprint("BF16 of ", input), product(kernels.BF16, []float32{1}, []float32{input}), []float32{want})
		}
		// The first input coarsens its own 128, and no more.
		inputs := slices.Repeat([]float32{0.25}, 130)
		inputs[0] = 127
		testkit.Close(t, "INT8", product(kernels.INT8, slices.Repeat([]float32{127}, 130), inputs), []float64{127 * 127.5}, 0, 1e-6)
		extremes := slices.Repeat([]float32{-127}, 128)
		testkit.Close(t, "INT8 at its extremes", product(kernels.INT8, extremes, extremes), []float64{128 * 127 * 127}, 0, 0)
		inputs[129] = testkit.NaN
		for _, f := range []kernels.Format{kernels.INT8, kernels.BF16} {
			testkit.SameBits(t, "NaN in the tail", product(f, make([]float32, 130), inputs), []float32{testkit.NaN})
		}
	})
}

// uniformBlock returns a block whose bytes are all the same, but for a scale of 1 and an offset of 0.
func uniformBlock(f kernels.Format, fill byte) []byte {
	block := bytes.Repeat([]byte{fill}, blockFormat(f).Bytes)
	switch one := []byte{0x00, 0x3C}; f {
	case kernels.Q6_K:
		copy(block[208:], one)
	case kernels.Q3_K:
		copy(block[108:], one)
	case kernels.Q2_K:
		copy(block[80:], append(one, 0, 0))
	case kernels.MXFP4:
		block[0] = 128
	case kernels.Q8_0, kernels.Q4_0, kernels.Q5_0, kernels.IQ4_NL, kernels.IQ4_XS:
		copy(block, one)
	default:
		copy(block, append(one, 0, 0))
	}
	return block
}

func TestQuantizedSumsNeverSaturate(t *testing.T) {
	testkit.EachISA(t, func(t *testing.T) {
		for _, rows := range []int{1, 7, 25} {
			check := func(f kernels.Format, fill byte, input float32, want float64) {
				depth := blockFormat(f).Weights
				x := tensor.RowMajor(slices.Repeat([]float32{input}, rows*depth), rows, depth)
				out := applied(t, x, packedBlocks(t, f, 1, depth, uniformBlock(f, fill)), kernels.LinearOptions{})
				testkit.Close(t, fmt.Sprintf("%v of %#x times %v", f, fill, input), out.Data, slices.Repeat([]float64{want}, rows), 0, 0)
			}
			check(kernels.Q8_0, 127, 127, 516128)
			check(kernels.Q8_0, 128, -127, 520192)
			for _, f := range formats {
				for _, fill := range []byte{0, 0x80, 0xFF} {
					weights := blockFormat(f).Decode(uniformBlock(f, fill))
					sum, _ := reference.SumOfProducts(weights, slices.Repeat([]float64{127}, len(weights)))
					check(f, fill, 127, sum)
					check(f, fill, -127, -sum)
				}
			}
		}
	})
}

func TestQuantizedRowSpoilsNoOther(t *testing.T) {
	testkit.EachISA(t, func(t *testing.T) {
		x := tensor.RowMajor(append(make([]float32, 32), slices.Repeat([]float32{0.01}, 32)...), 2, 32)
		x.Data[0] = 1000
		ones := packedBlocks(t, kernels.Q8_0, 1, 32, uniformBlock(kernels.Q8_0, 1))
		out := applied(t, x, ones, kernels.LinearOptions{})
		testkit.Close(t, "out", out.Data, []float64{1000, 0.32}, 0, 1e-6)
		testkit.SameBits(t, "the second row", out.Row(1), applied(t, tensor.RowMajor(x.Row(1), 1, 32), ones, kernels.LinearOptions{}).Data)

		s := testkit.Seed(t, 1)
		for _, format := range formats {
			const rows, depth, cols = 5, 256, 19
			w, x := packedBlocks(t, format, cols, depth, randomBlocks(t, s, format, cols*depth)), testkit.Matrix[float32](s, rows, depth)
			clean := applied(t, x, w, kernels.LinearOptions{})
			for _, bad := range []float32{testkit.NaN, -testkit.NaN, testkit.Inf, -testkit.Inf} {
				r, k := s.IntN(rows), s.IntN(depth)
				want, good := slices.Clone(clean.Data), x.Row(r)[k]
				copy(want[r*cols:], slices.Repeat([]float32{testkit.NaN}, cols))
				x.Row(r)[k] = bad
				testkit.SameBits(t, fmt.Sprint(format, " with ", bad), applied(t, x, w, kernels.LinearOptions{}).Data, want)
				x.Row(r)[k] = good
			}
		}
	})
}

func FuzzQuantize(f *testing.F) {
	for seed := range testkit.Rounds(160) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed int) {
		testkit.EachISA(t, func(t *testing.T) {
			s := testkit.Seed(t, seed)
			testkit.Pick(s, randomQuantize[float32], randomQuantize[tensor.Float16], randomQuantize[tensor.BFloat16])(t, s)
		})
	})
}

func randomQuantize[T tensor.Float](t *testing.T, s testkit.Source) {
	format, rows, cols := testkit.Pick(s, kernels.Q8_0, kernels.Q4_0, kernels.INT8, kernels.BF16), s.Between(0, 50), 32*testkit.Pick(s, 0, 1, 3, 8, 9)
	if format >= kernels.INT8 {
		cols += s.IntN(32)
	}
	x := testkit.Matrix[T](s, rows, cols)
	var want []float64
	for r := range rows {
		size, ties := testkit.Pick[float32](s, 1, 1, 0, 1e-40, 1e-5, 1e4), s.Chance(3)
		widened := make([]float32, cols)
		for k := range widened {
			value := s.Normal() * size
			if ties { // the step is 1, and both signs reach the largest magnitude
				top := map[kernels.Format]int{kernels.Q8_0: 127, kernels.Q4_0: 8, kernels.INT8: 127, kernels.BF16: 255}[format]
				value = float32(testkit.Pick(s, 2*top, -2*top, s.Between(-2*top, 2*top))) / 2
			}
			x.Row(r)[k] = testkit.Round[T](value)
		}
		for k, value := range reference.Widen(x.Row(r)) {
			widened[k] = float32(value)
		}
		want = append(want, reference.Quantize(format.String(), widened)...)
	}
	w := newQuantized(t, format, rows, cols)
	inBands(t, s, rows, func(first, n int) error {
		band := x
		band.Data, band.Rows = x.Data[min(first*x.Stride, len(x.Data)):], n
		return kernels.PackRows(w, first, band)
	})
	testkit.Close(t, format.String(), readBack(t, w), want, 0, 0)
}

func TestQuantizedWeightsAreCompact(t *testing.T) {
	for _, format := range formats {
		const rows, cols = 1000, 512
		rowBytes, err := format.RowBytes(cols)
		testkit.Must(t, err)
		if got := newQuantized(t, format, rows, cols).Bytes(); got < rows*rowBytes || 10*got > 11*rows*rowBytes {
			t.Errorf("%v takes %d bytes for %d of blocks", format, got, rows*rowBytes)
		}
	}
	if got := packed(t, tensor.RowMajor(make([]tensor.Float16, 17*3), 17, 3)).Bytes(); got != 32*3*2 {
		t.Errorf("17 × 3 of Float16 take %d bytes", got)
	}
}

func TestQuantizedWeightsRefuse(t *testing.T) {
	create := func(f kernels.Format, rows, cols int) error {
		_, err := kernels.NewQuantizedWeights(f, rows, cols)
		return err
	}
	testkit.Refused(t, create(0, 1, 32), "Format(0) is unknown")
	testkit.Refused(t, create(kernels.BF16+1, 1, 256), "Format(16) is unknown")
	testkit.Refused(t, create(kernels.Q4_0, 1, 48), "48 columns", "Q4_0", "multiple of 32")
	testkit.Refused(t, create(kernels.Q4_K, 1, 288), "288 columns", "Q4_K", "multiple of 256")
	testkit.Refused(t, create(kernels.Q8_0, -1, 32), "negative")
	testkit.Refused(t, create(kernels.Q8_0, 1<<20, 1<<20), "past the limit")
	_, err := kernels.Q8_0.RowBytes(math.MaxInt &^ 31)
	testkit.Refused(t, err, "overflows")

	s := testkit.Seed(t, 1)
	blocks, band := randomBlocks(t, s, kernels.Q4_0, 3*64), testkit.Matrix[float32](s, 3, 64)
	w := packedBlocks(t, kernels.Q4_0, 3, 64, blocks)
	testkit.Refused(t, kernels.PackBlocks(nil, 0, blocks), "w is nil")
	testkit.Refused(t, kernels.PackBlocks(packed(t, band), 0, blocks), "holds floats")
	testkit.Refused(t, kernels.PackBlocks(w, 0, blocks[18:]), "90 bytes", "rows of 36", "Q4_0")
	testkit.Refused(t, kernels.PackBlocks(newQuantized(t, kernels.Q4_0, 3, 0), 0, blocks), "108 bytes", "rows of 0")
	testkit.Refused(t, kernels.PackBlocks(w, 1, blocks), "3 rows from row 1")
	testkit.Refused(t, kernels.PackBlocks(w, -1, blocks[:36]), "from row -1")
	testkit.Refused(t, kernels.PackRows(w, 1, band), "3 rows from row 1")
	testkit.Refused(t, kernels.PackRows(w, 0, testkit.Matrix[float32](s, 3, 32)), "32 columns")
	testkit.Refused(t, kernels.PackRows(newQuantized(t, kernels.Q5_0, 3, 64), 0, band), "Q5_0", "only to Q8_0, Q4_0, INT8 and BF16")
	testkit.Refused(t, kernels.PackBlocks(newQuantized(t, kernels.INT8, 3, 64), 0, blocks), "INT8", "PackRows")
	testkit.EachISA(t, func(t *testing.T) {
		for _, bad := range []float32{testkit.NaN, testkit.Inf, -testkit.Inf, -524033} {
			band.Row(2)[37] = bad
			testkit.Refused(t, kernels.PackRows(w, 0, band), fmt.Sprint(bad, " in row 2, column 37"), "finite and within ±524032")
		}
		infinite := tensor.RowMajor(slices.Repeat([]tensor.Float16{tensor.ToFloat16(testkit.Inf)}, 64), 1, 64)
		testkit.Refused(t, kernels.PackRows(w, 0, infinite), "+Inf in row 0, column 0")
	})
	testkit.Close(t, "the weights afterwards", readBack(t, w), blockFormat(kernels.Q4_0).Decode(blocks), 0, 0)
}

func TestQuantizedWeightsAllocateNothing(t *testing.T) {
	const rows, depth, cols = 70, 256, 150
	s := testkit.Seed(t, 1)
	blocks, floats := randomBlocks(t, s, kernels.Q4_0, cols*depth), testkit.Matrix[tensor.Float16](s, cols, depth)
	w, x, out := newQuantized(t, kernels.Q4_0, cols, depth), testkit.Matrix[float32](s, rows, depth), testkit.Matrix[float32](s, rows, cols)
	ids := make([]int, rows)
	testkit.NoAllocs(t, func() error { return kernels.PackBlocks(w, 0, blocks) })
	testkit.NoAllocs(t, func() error { return kernels.PackRows(w, 0, floats) })
	testkit.NoAllocs(t, func() error { return kernels.Linear(out, x, w, kernels.LinearOptions{}) })
	testkit.NoAllocs(t, func() error { return kernels.Embed(x, w, ids, kernels.Options{}) })
}

func TestISANamesNoTier(t *testing.T) {
	testkit.EachISA(t, func(t *testing.T) {
		if !slices.Contains([]string{"avx512", "avx2", "neon", "portable"}, kernels.ISA()) {
			t.Errorf("on %s the instruction set is called %q", isa.Active().Name, kernels.ISA())
		}
	})
}
