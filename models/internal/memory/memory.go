// Package memory finds how much of it a model may take.
package memory

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Available returns the bytes that the machine, the container and ulimit allow.
func Available() uint64 {
	least := min(addressSpaceLeft(), math.MaxInt)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := provider(); err == nil {
			least = min(least, limit)
		}
	}
	return least
}
