//go:build !linux

package train

import "math"

func addressSpaceLeft() uint64 { return math.MaxUint64 }
