package softmax_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/softmax"
)

// chances is the sampler as transformers defines it, by sorting.
func chances(logits []float32, history []int, s softmax.Sampling) []float64 {
	x, order := make([]float64, len(logits)), make([]int, len(logits))
	for i, logit := range logits {
		if penalty := cmp.Or(s.RepetitionPenalty, 1); slices.Contains(history, i) {
			logit = map[bool]float32{true: logit * penalty, false: logit / penalty}[logit < 0]
		}
		x[i], order[i] = float64(logit)/float64(s.Temperature), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(x[b], x[a]) })
	p, total := make([]float64, len(x)), 0.0
	for i := range x {
		if s.TopK == 0 || x[i] >= x[order[min(s.TopK, len(x))-1]] {
			p[i] = math.Exp(x[i] - x[order[0]])
			total += p[i]
		}
	}
	before, kept := 0.0, 0.0
	for _, i := range order {
		weight := p[i]
		if s.TopP > 0 && before >= float64(s.TopP)*total || weight < float64(s.MinP) {
			p[i] = 0
		}
		before, kept = before+weight, kept+p[i]
	}
	for i := range p {
		p[i] /= kept
	}
	return p
}

func histogram(t testing.TB, logits []float32, history []int, s softmax.Sampling, draws int) []int {
	counts, random := make([]int, len(logits)), rand.NewPCG(1, 2)
	for range draws {
		token, err := softmax.Sample(logits, history, random, s)
		testkit.Must(t, err)
		counts[token]++
	}
	return counts
}

func TestSampleFollowsItsDistribution(t *testing.T) {
	testkit.EachBaseISA(t, func(t *testing.T) {
		for seed := range testkit.Rounds(40) {
			s := testkit.Seed(t, seed)
			logits := testkit.Guarded[float32](t, testkit.Pick(s, 1, 7, 513, 1100), s.Chance(2))
			for i := range logits {
				logits[i] = testkit.Pick(s, -inf, -9)
			}
			var history []int
			for range 25 {
				at := s.IntN(len(logits))
				logits[at], history = float32(s.Between(-8, 8))/4, append(history, at, at, s.IntN(len(logits))) // some tie
			}
			sampling := softmax.Sampling{
				RepetitionPenalty: testkit.Pick[float32](s, 0, 1.5), Temperature: testkit.Pick[float32](s, 0.5, 1, 3),
				TopK: testkit.Pick(s, 0, 0, 1, 9, 5000), TopP: testkit.Pick[float32](s, 0, 0.31, 0.83, 1), MinP: testkit.Pick[float32](s, 0, 0, 0.11),
			}
			const draws = 2000
			original, counts := slices.Clone(logits), histogram(t, logits, history[:30], sampling, draws)
			testkit.SameBits(t, "the logits afterwards", logits, original)
			for i, p := range chances(logits, history[:30], sampling) {
				if p == 0 && counts[i] > 0 || !(math.Abs(float64(counts[i])-p*draws) <= 5*math.Sqrt(p*draws)+3) {
					t.Fatalf("seed %d, %+v: token %d came %d times in %d, but has probability %g", seed, sampling, i, counts[i], draws, p)
				}
			}
		}
	})
}

func TestSampleAtItsEdges(t *testing.T) {
	log := func(p float64) float32 { return float32(math.Log(p)) }
	falling, huge := []float32{log(0.5), log(0.3), log(0.15), log(0.05)}, float32(math.MaxFloat32)
	testkit.EachBaseISA(t, func(t *testing.T) {
		for _, c := range []struct {
			logits   []float32
			sampling softmax.Sampling
			want     []int
		}{
			{falling, softmax.Sampling{Temperature: 1, TopP: 0.6}, []int{0, 1}},
			{falling, softmax.Sampling{Temperature: 1, TopP: 1e-8}, []int{0}},
			{falling, softmax.Sampling{Temperature: huge, TopK: 3}, []int{0, 1, 2}},
			{falling, softmax.Sampling{Temperature: 1, MinP: 1}, []int{0}},
			{falling, softmax.Sampling{TopP: 0.6}, []int{0, 1}},
			{falling, softmax.Sampling{TopK: 2}, []int{0, 1}},
			{[]float32{0, 100, 99.5}, softmax.Sampling{MinP: 0.1}, []int{1, 2}},
			{[]float32{0, 100, 99}, softmax.Sampling{RepetitionPenalty: 2}, []int{1}},
			{[]float32{0, 100, 99}, softmax.Sampling{}, []int{1}},
			{[]float32{0, 100, 99}, softmax.Sampling{Temperature: 1e-45}, []int{1}},
			{[]float32{2, 2, 2, 2}, softmax.Sampling{Temperature: 1, TopP: 0.6}, []int{0, 1, 2}},
			{[]float32{-huge, -inf, huge}, softmax.Sampling{Temperature: huge}, []int{0, 2}},
			{[]float32{-huge, -inf}, softmax.Sampling{Temperature: 1, RepetitionPenalty: 9}, []int{0}},
		} {
			var drawn []int
			for token, count := range histogram(t, c.logits, []int{0}, c.sampling, 300) {
				if count > 0 {
					drawn = append(drawn, token)
				}
			}
			if !slices.Equal(drawn, c.want) {
				t.Errorf("%v with %+v: drew %v, want %v", c.logits, c.sampling, drawn, c.want)
			}
		}
	})
}

func TestSampleRefuses(t *testing.T) {
	refused := func(logits []float32, s softmax.Sampling, phrase string) {
		t.Helper()
		_, err := softmax.Sample(logits, []int{1}, nil, s)
		testkit.Refused(t, err, phrase)
	}
	refused([]float32{0, nan, 5}, softmax.Sampling{}, "logit 1 is NaN")
	refused([]float32{0, inf}, softmax.Sampling{RepetitionPenalty: 2}, "logit 1 is +Inf")
	refused([]float32{-inf}, softmax.Sampling{}, "every logit")
	refused(nil, softmax.Sampling{}, "0 logits")
	refused([]float32{0}, softmax.Sampling{RepetitionPenalty: 2}, "history[0] is 1")
	for phrase, s := range map[string]softmax.Sampling{
		"Temperature is NaN": {Temperature: nan}, "TopK is -1": {TopK: -1}, "TopP is 2": {TopP: 2}, "MinP is -1": {MinP: -1},
		"RepetitionPenalty is +Inf": {RepetitionPenalty: inf}, "random is nil": {Temperature: 1},
	} {
		refused([]float32{0, 1}, s, phrase)
	}
}

var everyFilter = softmax.Sampling{RepetitionPenalty: 1.1, Temperature: 0.8, TopK: 40, TopP: 0.9, MinP: 0.05}

func vocabularyOfLogits(t testing.TB) []float32 {
	logits := testkit.Slice[float32](testkit.Seed(t, 1), 150_000)
	for i := range logits {
		logits[i] *= 3
	}
	return logits
}

func TestSampleGivesTheSameTokensEverywhere(t *testing.T) {
	testkit.Digests(t, "sample", func(t *testing.T, record func(string, []float32)) {
		logits, random := vocabularyOfLogits(t)[:5000], rand.NewPCG(3, 4)
		var tokens []float32
		for i := range 300 {
			token, err := softmax.Sample(logits, []int{i}, random, []softmax.Sampling{everyFilter, {Temperature: 1}, {Temperature: 2, TopP: 0.5}}[i%3])
			testkit.Must(t, err)
			tokens = append(tokens, float32(token))
		}
		record("tokens", tokens)
	})
}

func TestSampleAllocatesNothing(t *testing.T) {
	logits, history, random := vocabularyOfLogits(t), []int{1, 2}, rand.NewPCG(1, 2)
	testkit.NoAllocs(t, func() error {
		_, err := softmax.Sample(logits, history, random, everyFilter)
		return err
	})
}

func TestThreadsChangeNoDraw(t *testing.T) {
	testkit.Procs(t, 8)
	logits := testkit.Slice[float32](testkit.Seed(t, 1), 250_001)
	for seed := range uint64(testkit.Rounds(20)) {
		draw := func(threads int) int {
			token, err := softmax.Sample(logits, nil, rand.NewPCG(seed, 0), softmax.Sampling{TopP: 0.5, Threads: threads})
			testkit.Must(t, err)
			return token
		}
		if alone, shared := draw(1), draw(0); alone != shared {
			t.Errorf("seed %d draws %d on one thread, and %d on eight", seed, alone, shared)
		}
	}
}
