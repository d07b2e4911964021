package state

import (
	"testing"

	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

// count has the state add up its tokens.
func count(t *testing.T, r *Recurrent, tokens int) (sum float32) {
	t.Helper()
	for tokens > 0 {
		values, taken, err := r.Advance(tokens)
		if err != nil {
			t.Fatal(err)
		}
		values[0] += float32(taken)
		sum, tokens = values[0], tokens-taken
	}
	return sum
}

func TestARecurrentGoesBackToASnapshot(t *testing.T) {
	var store Store
	r := store.NewRecurrent(1)
	count(t, r, 500)
	for range 1000 {
		count(t, r, 1)
	}
	fork := r.Fork().(*Recurrent)
	if store.Bytes() != 4*(1+maxSnapshots) {
		t.Errorf("a text and its fork take %d bytes", store.Bytes())
	}
	if kept := fork.Truncate(1499); kept != 1472 || count(t, fork, 3) != 1475 || count(t, r, 1) != 1501 {
		t.Errorf("the fork keeps %d tokens, or the two are not apart", kept)
	}
	if kept := r.Truncate(499); kept != 448 || count(t, r, 1) != float32(kept+1) {
		t.Errorf("a cut to the prompt keeps %d tokens", kept)
	}
	if r.Truncate(0)+fork.Truncate(0)+store.Bytes() != 0 || count(t, r, 2) != 2 {
		t.Error("an emptied state leaves something")
	}
}

func TestSnapshotsThatMakeRoomForPagesAreFreed(t *testing.T) {
	const size, tokens, dim = 4096, 256, 16 // the keys and values take as much as two snapshots
	store := Store{MaxBytes: 4 * size * (1 + maxSnapshots)}
	r := store.NewRecurrent(size)
	for range tokens {
		count(t, r, 1)
	}
	keyValues, err := store.NewKeyValues(1, dim, 0)
	if err != nil || store.Bytes() != store.MaxBytes {
		t.Fatalf("the snapshots take %d of %d bytes: %v", store.Bytes(), store.MaxBytes, err)
	}
	x := tensor.View[float32]{Data: make([]float32, tokens*dim), Batch: 1, Heads: 1, Tokens: tokens, Dim: dim, TokenStride: dim}
	out := x
	out.Data = make([]float32, tokens*dim)
	if err := store.Attend(out, x, x, x, []State{keyValues}, []int{0, tokens}, paged.Options{}); err != nil {
		t.Fatal(err)
	}
	if kept := store.Bytes() + 4*size*len(store.spares); kept > store.MaxBytes {
		t.Errorf("the store keeps %d bytes, but MaxBytes is %d", kept, store.MaxBytes)
	}
}
