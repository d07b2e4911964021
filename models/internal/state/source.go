package state

import "github.com/heed/heed/tensor"

// A Source is the keys and values of an encoder's output, side by side. It never changes, so forks share it.
type Source struct{ KeyValues tensor.Matrix[float32] }

// Fork returns s itself.
func (s *Source) Fork() State { return s }

// Truncate has nothing to cut.
func (*Source) Truncate(n int) int { return n }

// Bytes returns the memory of the keys and values.
func (s *Source) Bytes() int64 { return 4 * int64(len(s.KeyValues.Data)) }
