package state

import (
	"cmp"
	"slices"

	"github.com/heed/heed/tensor"
)

// A Memory is Transformer-XL's: a layer's inputs for the last tokens. Beside them it keeps all that
// would be computed from them again and again.
type Memory struct {
	Length            int                    // the most tokens that a segment sees before it
	Inputs, KeyValues tensor.Matrix[float32] // a row for each token, with room for more
	Distances         tensor.Matrix[float32] // projected, with the farthest first; replaced, but never changed

	end, tokens int // the rows in use, and the length of the text
}

// NewMemory returns an empty one.
func (s *Store) NewMemory(length, width, keyValueWidth int) *Memory {
	return &Memory{Length: cmp.Or(s.MemoryLength, length), Inputs: rows(0, width), KeyValues: rows(0, keyValueWidth)}
}

func rows(count, width int) tensor.Matrix[float32] {
	return tensor.RowMajor(make([]float32, count*width), count, width)
}

// Held returns the bounds of the rows that the next segment sees.
func (m *Memory) Held() (start, end int) { return max(m.end-m.Length, 0), m.end }

// Remembered returns the inputs in those rows.
func (m *Memory) Remembered() tensor.Matrix[float32] { return m.Inputs.SliceRows(m.Held()) }

// Advance takes in the rows of a segment, which have been written after those held.
func (m *Memory) Advance(tokens int) { m.end, m.tokens = m.end+tokens, m.tokens+tokens }

// Reserve makes room for a segment. The buffers hold twice what is needed, so the memory is moved
// back to their start only now and then.
func (m *Memory) Reserve(tokens int) {
	start, end := m.Held()
	if end+tokens <= m.Inputs.Rows {
		return
	}
	for _, buffer := range [...]*tensor.Matrix[float32]{&m.Inputs, &m.KeyValues} {
		held := buffer.Data[start*buffer.Cols : end*buffer.Cols]
		if count := 2*(end-start) + tokens; count > buffer.Rows {
			*buffer = rows(count, buffer.Cols)
		}
		copy(buffer.Data, held)
	}
	m.end -= start
}

// Fork returns a copy.
func (m *Memory) Fork() State {
	fork := *m
	fork.Inputs.Data, fork.KeyValues.Data = slices.Clone(m.Inputs.Data), slices.Clone(m.KeyValues.Data)
	return &fork
}

// Truncate can always take back the last segment.
func (m *Memory) Truncate(n int) int {
	if m.end, m.tokens = m.end-(m.tokens-n), n; m.end < min(n, m.Length) {
		m.end, m.tokens = 0, 0
	}
	return m.tokens
}

// Bytes returns the memory of the buffers.
func (m *Memory) Bytes() int64 {
	return 4 * (int64(len(m.Inputs.Data)) + int64(len(m.KeyValues.Data)) + int64(len(m.Distances.Data)))
}
