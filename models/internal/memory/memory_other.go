//go:build !linux

package memory

import "math"

func addressSpaceLeft() uint64 { return math.MaxUint64 }
