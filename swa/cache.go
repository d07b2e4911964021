package swa

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/slots"
	"github.com/heed/heed/tensor"
)

const maxElements int = 1 << (24 + bits.UintSize/8)

// CacheConfig describes the cache of one layer. Only KVHeads and Dim are required.
type CacheConfig struct {
	// Batch is the number of sequences, which all advance together. Left at zero, it is 1.
	Batch int
	// KVHeads and Dim are the number and the size of the keys' heads.
	KVHeads, Dim int
	// ValueDim is the size of the values' heads. Left at zero, it is Dim.
	ValueDim int

	// Window is how many keys a query sees, counting its own: Mistral's sliding_window. The cache
	// is then a ring of Window + Spare tokens. Left at zero, the cache keeps every token.
	Window int
	// Spare is how many tokens [Cache.Drop] can take back from a ring that has begun to forget.
	Spare int
}

// checked returns cfg with its defaults filled in.
func (cfg CacheConfig) checked() (CacheConfig, error) {
	switch {
	case cfg.KVHeads < 1 || cfg.Dim < 1:
		return cfg, fmt.Errorf("config has KVHeads %d and Dim %d, but needs 1 or more of each", cfg.KVHeads, cfg.Dim)
	case cfg.Batch < 0 || cfg.ValueDim < 0:
		return cfg, fmt.Errorf("config has Batch %d and ValueDim %d, but neither may be negative", cfg.Batch, cfg.ValueDim)
	case cfg.Window < 0 || cfg.Spare < 0:
		return cfg, fmt.Errorf("config has Window %d and Spare %d, but neither may be negative", cfg.Window, cfg.Spare)
	}
	if cfg.Batch = max(cfg.Batch, 1); cfg.ValueDim == 0 {
		cfg.ValueDim = cfg.Dim
	}
	switch most := cfg.mostTokens(); {
	case most == 0:
		return cfg, fmt.Errorf("config has Batch %d, KVHeads %d, Dim %d and ValueDim %d, which is past the limit of %d elements",
			cfg.Batch, cfg.KVHeads, cfg.Dim, cfg.ValueDim, maxElements)
	case cfg.Window > 0 && cfg.Spare > most-cfg.Window:
		return cfg, fmt.Errorf("config has Window %d and Spare %d, but the limit is %d tokens of this size", cfg.Window, cfg.Spare, most)
	}
	return cfg, nil
}

// mostTokens returns how many tokens fit in maxElements, with each head padded to a cache line.
func (cfg *CacheConfig) mostTokens() int {
	return maxElements / cfg.Batch / cfg.KVHeads / slots.Line * slots.Line / max(cfg.Dim, cfg.ValueDim)
}

// slotsFor returns how many tokens are kept of a text of the given length.
func (cfg *CacheConfig) slotsFor(tokens int) (int, error) {
	switch {
	case cfg.KVHeads == 0:
		return 0, errors.New("the cache was not made by NewCache")
	case tokens < 0:
		return 0, fmt.Errorf("tokens is %d, but must not be negative", tokens)
	case cfg.Window > 0:
		return min(tokens, cfg.Window+cfg.Spare), nil
	}
	return tokens, cfg.checkFits(tokens)
}

func (cfg *CacheConfig) checkFits(tokens int) error {
	if most := cfg.mostTokens(); tokens > most {
		return fmt.Errorf("%d tokens are past the limit of %d of this size", tokens, most)
	}
	return nil
}

// A Cache holds the keys and values of one causal attention layer, rounded to T.
//
// Its memory grows in steps of a half as tokens arrive, for a ring no further than Window + Spare
// tokens. Keys and values may each take up to 2³² elements, or 2²⁸ on a 32-bit machine.
//
// A call that returns an error leaves the cache as it was. A Cache serves one goroutine at a time.
type Cache[T tensor.Float] struct {
	cfg CacheConfig
	// The token at position p lies in slot p mod k.Tokens. The slots grow only before they wrap.
	k, v       tensor.View[T]
	first, end int // the positions held
}

// NewCache returns an empty cache.
func NewCache[T tensor.Float](cfg CacheConfig) (*Cache[T], error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, check.Named("new cache", err)
	}
	return &Cache[T]{cfg: cfg}, nil
}

// Len returns the position of the next token. It counts the tokens that a ring has forgotten.
func (c *Cache[T]) Len() int { return c.end }

// Bytes returns the memory that c has taken for keys and values.
func (c *Cache[T]) Bytes() int64 {
	return int64(len(c.k.Data)+len(c.v.Data)) * int64(unsafe.Sizeof(T(0)))
}

// Reserve makes room for a text of the given length in all, so that the cache allocates no more until then.
// On a new cache it takes no more than that.
func (c *Cache[T]) Reserve(tokens int) error {
	room, err := c.cfg.slotsFor(tokens)
	if err == nil {
		c.grow(room)
	}
	return check.Named("cache reserve", err)
}

// Reset empties c, and keeps its memory for the next text.
func (c *Cache[T]) Reset() { c.first, c.end = 0, 0 }

// Clone returns a copy of c that shares no memory with it, as for one branch of a beam search.
func (c *Cache[T]) Clone() *Cache[T] {
	clone := *c
	if c.k.Tokens > 0 {
		clone.move(c.k.Tokens)
	}
	return &clone
}

// Drop takes back the last n tokens, as speculative decoding does with a rejected draft.
// A ring that has begun to forget can go back no more than Spare tokens from the furthest it has been.
func (c *Cache[T]) Drop(n int) error {
	if n < 0 || n > c.end {
		return fmt.Errorf("cache drop: n is %d, but must lie from 0 to the cache's %d tokens", n, c.end)
	}
	if spare := c.end - c.first - c.cfg.Window; c.first > 0 && n > spare {
		return fmt.Errorf("cache drop: n is %d, but the ring has only %d tokens to spare; its config has Spare %d", n, spare, c.cfg.Spare)
	}
	c.end -= n
	return nil
}

// checkRoom reports whether a chunk can be added.
func (c *Cache[T]) checkRoom(tokens int) error {
	if tokens > math.MaxInt-c.end {
		return fmt.Errorf("%d tokens after %d are more than an int can count", tokens, c.end)
	}
	if _, err := c.cfg.slotsFor(c.end + tokens); err != nil {
		return err
	}
	return c.cfg.checkFits(tokens)
}

// grow makes sure of the given number of slots.
func (c *Cache[T]) grow(room int) {
	if room <= c.k.Tokens {
		return
	}
	most := c.cfg.mostTokens()
	if c.cfg.Window > 0 {
		most = c.cfg.Window + c.cfg.Spare
	}
	c.move(min(max(room, c.k.Tokens+c.k.Tokens/2), most))
}

// move puts the tokens in new memory.
func (c *Cache[T]) move(room int) {
	k, v := slots.New[T](c.cfg.Batch, c.cfg.KVHeads, room, c.cfg.Dim), slots.New[T](c.cfg.Batch, c.cfg.KVHeads, room, c.cfg.ValueDim)
	used := min(c.end, c.k.Tokens)
	slots.Copy(k, c.k, used)
	slots.Copy(v, c.v, used)
	c.k, c.v = k, v
}

// run returns the slots of the positions from first on, up to end or to where the ring wraps.
func (c *Cache[T]) run(first, end int) (k, v tensor.View[T]) {
	slot := first % c.k.Tokens
	after := slot + min(end-first, c.k.Tokens-slot)
	return c.k.SliceTokens(slot, after), c.v.SliceTokens(slot, after)
}

// commit adds a chunk that checkRoom has accepted.
func (c *Cache[T]) commit(k, v *tensor.View[float32]) {
	end := c.end + k.Tokens
	room, _ := c.cfg.slotsFor(end)
	c.grow(room)
	c.first = max(c.first, end-room)
	for position := max(c.end, c.first); position < end; {
		kSlots, vSlots := c.run(position, end)
		slots.Fill(&kSlots, k, position-c.end)
		slots.Fill(&vSlots, v, position-c.end)
		position += kSlots.Tokens
	}
	c.end = end
}
