package decoder

import (
	"slices"
	"sort"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/rope"
)

// A Piece is the next tokens of a stream to be read, up to End, and guesses of those that follow its last.
type Piece struct {
	*Stream
	Prompt, End int
	Guesses     []int
}

// Rows returns how many rows of logits a piece gets: one after the text's last token, and one after each guess.
func (p Piece) Rows() int {
	if p.End < len(p.IDs) {
		return 0
	}
	return 1 + len(p.Guesses)
}

// Read returns how many tokens the layers have read.
func (s *Stream) Read() int { return s.read }

// Settle takes back all that was read from the last token on, which is the guesses that were wrong.
func (s *Stream) Settle() { s.unread(min(s.read, len(s.IDs)-1)) }

// Plan returns a piece of at most so many tokens. It has the bits that they get if the prompt is read whole, and the
// rest token by token.
func (c *Cache) Plan(s *Stream, prompt, tokens int) Piece {
	c.matchLength(s)
	if c.steady == 1 {
		tokens = prompt
	}
	end := min(len(s.IDs), s.read+tokens)
	if steady := c.steady; steady > 0 {
		end = min(end, max(prompt, steady, s.read+1))
	}
	return Piece{Stream: s, Prompt: prompt, End: end}
}

// GuessRoom returns how many guesses may follow a text without changing its positions.
func (c *Cache) GuessRoom(s *Stream) int {
	for _, own := range s.States {
		if _, ok := own.(*state.Recurrent); ok {
			return 0 // a wrong one would send it back to its last snapshot
		}
	}
	limit := c.model.MaxTokens
	if c.steady > 0 {
		limit = min(limit, c.steady)
	}
	if len(s.IDs) <= c.rules.ShortLength {
		limit = min(limit, c.rules.ShortLength)
	}
	return max(limit-len(s.IDs), 0)
}

// Shared returns how many tokens of s another text has read with the bits that s would get. The last never counts.
func (c *Cache) Shared(s, other *Stream) int {
	if steady := c.steady; c.isLong(s) != other.long || steady > 0 && max(len(s.IDs), len(other.IDs)) > steady {
		return 0
	}
	return Common(s.IDs[:len(s.IDs)-1], other.IDs[:other.read])
}

// Common returns the length of the prefix that a and b share.
func Common(a, b []int) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// Borrow gives s the states of the first n tokens of another text, or of as many as they can be cut to.
func (s *Stream) Borrow(other *Stream, n int) {
	s.Free()
	s.States, s.read, s.long = other.States.Fork(), other.read, other.long
	s.unread(n)
}

// Advance reads the pieces together, and returns the rows of logits of each in turn, in a Scratch buffer.
// Streams with guesses must then be settled.
func (c *Cache) Advance(p *nn.Pass, pieces []Piece) nn.Matrix {
	var wanted []int
	c.band.Reset()
	for _, piece := range pieces {
		length := len(piece.IDs)
		if c.steady > 0 {
			length = max(piece.Prompt, piece.End)
		}
		c.band.Add(slices.Concat(piece.IDs[piece.read:piece.End], piece.Guesses), piece.read, length+len(piece.Guesses))
		c.band.Streams = append(c.band.Streams, piece.States)
		for row := len(c.band.IDs) - piece.Rows(); row < len(c.band.IDs); row++ {
			wanted = append(wanted, row)
		}
	}
	x, logits := c.model.Read(p, &c.band), p.Scratch(len(wanted), c.model.VocabSize())
	if head := c.head(p); head != nil && wanted != nil {
		head.Logits(p, logits, p.Gather(x, wanted))
	}
	done := p.OK()
	for _, piece := range pieces {
		if piece.last = piece.last[:0]; done {
			piece.read = piece.End + len(piece.Guesses)
		} else {
			piece.unread(piece.read)
		}
	}
	return logits
}

// steadyLength returns the length past which a token's bits depend on when it is read, or 0 if they never do.
func steadyLength(model *nn.Model, rules *Rules) int {
	for range nn.All[*nn.CrossAttention](&model.Stack) {
		return 1 // its kernel has a path of its own for one query
	}
	steady, seen := model.MaxTokens, map[*rope.Table]bool{nil: true}
	for attention := range nn.All[*nn.Attention](&model.Stack) {
		if table := attention.Rope; !seen[table] {
			seen[table] = true
			first := table.Frequencies(1)
			steady = sort.Search(steady, func(n int) bool { return !slices.Equal(first, table.Frequencies(n+1)) })
		}
	}
	if steady == model.MaxTokens || rules.ShortLength > 0 {
		return 0
	}
	return steady
}
