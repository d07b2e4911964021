package nn

import "github.com/heed/heed/models/internal/state"

// A Batch is one or more texts, end to end, that go through the layers together.
type Batch struct {
	IDs, Positions []int
	Types          []int // only if the embeddings have them
	Bounds         []int // text i has the rows from Bounds[i] up to Bounds[i+1]
	Lengths        []int // of each whole text, by which some RoPE scalings choose their frequencies
	// Wanted, if not nil, lists the only rows whose last states are returned. The last block leaves out
	// the others after its first part, so its later parts must not mix tokens.
	Wanted []int

	// Texts that go on from earlier tokens each have a stream, of one store.
	Streams []state.Stream
	Store   *state.Store

	// Texts that are read whole have none, but may have these.
	Sequences    []Sequence
	Sources      Matrix // an encoder's output for each text
	SourceBounds []int

	// Shared is what the first [Preparer] has made for those of all layers, such as a bias by distance.
	Shared Matrix

	layer, slot int // of the part that is running, and of its state in a stream
	states      []state.State
	loans       []loan
	chosen      []int // experts
	oneState    [1][]float32
}

// Reset empties b, and keeps its store and its memory.
func (b *Batch) Reset() {
	*b = Batch{
		IDs: b.IDs[:0], Positions: b.Positions[:0], Types: b.Types[:0], Bounds: append(b.Bounds[:0], 0), Lengths: b.Lengths[:0],
		Streams: b.Streams[:0], Store: b.Store, states: b.states, loans: b.loans, chosen: b.chosen,
	}
}

// Add appends tokens of a text of the given length, from position start on.
func (b *Batch) Add(ids []int, start, length int) {
	for i := range ids {
		b.Positions = append(b.Positions, start+i)
	}
	b.IDs, b.Lengths = append(b.IDs, ids...), append(b.Lengths, length)
	b.Bounds = append(b.Bounds, len(b.IDs))
}

// Rows returns the rows of x that belong to text i.
func (b *Batch) Rows(x Matrix, i int) Matrix { return x.SliceRows(b.Bounds[i], b.Bounds[i+1]) }

// States returns the running part's state in each text. There are none if the texts are read whole.
func (b *Batch) States() []state.State {
	b.states = b.states[:0]
	for _, stream := range b.Streams {
		b.states = append(b.states, stream[b.slot])
	}
	return b.states
}

func (b *Batch) enter(part Part) {
	if _, ok := part.(Stateful); ok {
		b.slot++
	}
}
