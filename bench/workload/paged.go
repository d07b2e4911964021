package workload

import (
	"errors"

	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

// decodeThroughPages caches all keys but the last. Each call appends that one, attends, and cuts it off again.
func decodeThroughPages(out, q, k, v tensor.View[float32], storage paged.Storage) (func(threads int) error, error) {
	pool, err := paged.NewPool(paged.Config{KVHeads: k.Heads, Dim: k.Dim, Storage: storage})
	if err != nil {
		return nil, err
	}
	sequences, past, one := []*paged.Sequence{pool.NewSequence(0)}, k.Tokens-1, []int{0, 1}
	none := tensor.TokenMajor[float32](nil, 1, past, 0, k.Dim)
	err = pool.Attend(none, none, k.SliceTokens(0, past), v.SliceTokens(0, past), sequences, []int{0, past}, paged.Options{})
	k, v = k.SliceTokens(past, past+1), v.SliceTokens(past, past+1)
	return func(threads int) error {
		return errors.Join(pool.Attend(out, q, k, v, sequences, one, paged.Options{Threads: threads}), sequences[0].Truncate(past))
	}, err
}
