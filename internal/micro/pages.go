package micro

import "unsafe"

// PageTokens is the tokens in a page of a cache.
const PageTokens = 64

// Int8 is a Storage that only pages have: each element is a code from −127 to 127, times a float32
// scale that [BlockSize] elements of one token's head share. The scales follow the page's codes,
// as [block][PageTokens].
const (
	Int8         = Storages
	PageStorages = Int8 + 1
)

// Pages is attention over a cache whose pages hold each head's keys as [dim][PageTokens], and its
// values as [PageTokens][dim]. For each query, the kernels for rows and those for tiles do the same
// operations in the same order.
type Pages struct {
	// PageScores is Scores for a page's keys, so Stride leads from one d to the next.
	PageScores func(TileProductArgs)
	// PageDots sets Scores[r][j] = Σ Queries[r][d]·Data[d][j], for Keys rounded up to a multiple of RowUnit.
	PageDots [PageStorages]func(PageDotsArgs)
	// WeighRowsInOrder is WeighRows with the sums of Weigh.
	WeighRowsInOrder func(WeighArgs)
	// JoinTile and JoinRows extend a softmax by an earlier one. Totals are [Dim][Rows] and [Rows][Dim].
	JoinTile, JoinRows func(JoinArgs)
	// WidenKeyCodes and WidenValueCodes are Widen for a head of a page of Int8, with rows that have
	// no gaps. The first takes all the Rows of the keys, and the second all the padded Cols of the values.
	WidenKeyCodes, WidenValueCodes func(CopyArgs)
}

// PageDotsArgs names a product of Rows queries with the first Keys keys of a page.
// The fields are like those of [RowProductArgs].
type PageDotsArgs struct {
	Scores, Queries        *float32
	QueryStride            int
	Data                   unsafe.Pointer
	Rows, Keys, Dim        int
	LastGroup, GroupStride int
	Ahead                  *int
}

// JoinArgs names the state of an online softmax over two sets of keys. The first becomes that over both.
// A set without visible keys changes no bit of the other, but for the sign of a zero.
type JoinArgs struct {
	Total, Max, Sum                      *float32
	EarlierTotal, EarlierMax, EarlierSum *float32
	Rows, Dim                            int
}
