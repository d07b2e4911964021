package micro

import "unsafe"

// Tiles is attention for many queries. A tile has one query in each lane, and is Width lanes wide:
// a multiple of Lanes, up to TileWidth. Its matrices are [any][Width], without gaps.
type Tiles struct {
	// Gather sets Tile[c][lane] = Scale·Data[Offsets[lane] + c].
	Gather func(TransposeArgs)
	// GatherMask is Gather for booleans: true gives 0 and false −∞.
	GatherMask func(TransposeArgs)
	// Scatter sets Data[Offsets[lane] + c] = Tile[c][lane]/Sum[lane], or 0 if that sum is.
	// Of equal offsets in one vector, the first lane's is written last. Probe becomes NaN if any
	// result is not finite, and else 0.
	Scatter func(TransposeArgs)
	// Scores sets Out[j][lane] = Σ Data[j·Stride + d]·Tile[d][lane] for j < Keys.
	Scores func(TileProductArgs)
	// Values sets Out[d][lane] = Out[d][lane]·Decay[lane] + Σ Data[j·Stride + d]·Tile[j][lane] for d < Dim.
	Values func(TileProductArgs)
	// Weigh is one step of an online softmax in each lane.
	Weigh func(WeighArgs)
	// Band sets Scores[j][lane] to −∞ unless First[lane] ≤ j ≤ Last[lane].
	Band func(BandArgs)
	// TileALiBi subtracts Slope[lane]·|Distance[lane] − (Start + j)| from Scores[j][lane].
	TileALiBi func(TileALiBiArgs)
	// Skew adds Relative[j + Width − 1 − lane][lane] to Scores[j][lane].
	Skew func(SkewArgs)
}

// TransposeArgs names a tile, and the row in the caller's memory that each lane stands for.
// Tile has room for Cols rounded up to whole vectors, and Scatter needs that padding finite.
type TransposeArgs struct {
	Tile        *float32
	Data        unsafe.Pointer
	Offsets     *int
	Width, Cols int
	Sum, Probe  *float32
	Scale       float32
}

// TileProductArgs names a product of a tile with Keys rows of Dim values each.
type TileProductArgs struct {
	Out, Tile, Data  *float32
	Stride           int
	Keys, Dim, Width int
	Decay            *float32
	Ahead            *int // a Lookahead, moved on by its Pace for each TileRows rows of Out
}

// WeighArgs is the state of an online softmax for Rows queries, and their next Keys scores.
// A step raises Max, turns each score s into e^(s − Max), sets Decay to e^(old Max − Max), and sets
// Sum to Sum·Decay plus the new weights.
type WeighArgs struct {
	Scores          *float32
	Max, Sum, Decay *float32
	Rows, Keys      int
}

// BandArgs names the keys that each lane of a tile sees.
type BandArgs struct {
	Scores, First, Last *float32
	Width, Keys         int
}

// TileALiBiArgs names the slope of each lane of a tile, and its distance from a key Start before the first.
type TileALiBiArgs struct {
	Scores, Slope, Distance *float32
	Width, Keys, Start      int
}

// SkewArgs names a tile's scores by key, and its Keys + Width − 1 scores by distance.
type SkewArgs struct {
	Scores, Relative *float32
	Spare            *float32 // room for Keys + Lanes vectors
	Width, Keys      int
}

// RowBlock is the most keys that the kernels for few queries take at once, and the stride of their scores.
const RowBlock = 128

// RowUnit is what the kernels for few queries pad their packed rows to a multiple of.
const RowUnit = 16

// FewQueries is attention with one query to a row, and the head's elements in the lanes.
type FewQueries struct {
	// LoadRows sets Packed[r][c] = Scale·Data[Offsets[r] + c].
	LoadRows func(PackedRowsArgs)
	// StoreRows is Scatter for rows: Data[Offsets[r] + c] = Packed[r][c]/Sum[r].
	StoreRows func(PackedRowsArgs)
	// Dots sets Scores[r][j] = Σ Packed[r][d]·Data[j·Stride + d]. It may write the rest of RowBlock too.
	Dots [Storages]func(RowProductArgs)
	// Mix sets Packed[r][d] = Packed[r][d]·Decay[r] + Σ Scores[r][j]·Data[j·Stride + d].
	// For Int8, Data is the start of a page's values.
	Mix [PageStorages]func(RowProductArgs)
	// WeighRows is one step of an online softmax in each row.
	WeighRows func(WeighArgs)
	// RowALiBi subtracts Slope·|Distance − j| from Scores[j].
	RowALiBi func(AdjustArgs)
	// MaskRow sets Scores[j] to −∞ where the boolean Data[j] is false.
	MaskRow func(AdjustArgs)
}

// PackedRowsArgs names rows in scratch memory, and the row in the caller's memory that each stands for.
type PackedRowsArgs struct {
	Packed       *float32
	PackedStride int
	Data         *float32
	Offsets      *int
	Rows, Cols   int
	Sum, Probe   *float32
	Scale        float32
}

// RowProductArgs names a product of Rows queries with Keys rows of Cols values each.
type RowProductArgs struct {
	Scores, Packed   *float32 // [Rows][RowBlock] and [Rows][Dim]
	Data             unsafe.Pointer
	Stride           int
	Rows, Keys, Cols int
	Dim              int // Cols, padded with zeros
	// With LastGroup above 0, the product repeats for that many more groups of Rows queries,
	// each with its Data GroupStride further on.
	LastGroup, GroupStride int

	Decay *float32
	Spare *float32 // room for DotsSpare values
	Ahead *int     // a Lookahead, moved on by as many bytes as are read from Data
}

// DotsSpare is the scratch memory of Dots: 16 lanes of partial sums for 16 keys of 4 rows.
const DotsSpare = 16 * 16 * 4

// Scoring holds what both kinds of attention share.
type Scoring struct {
	// AddBias adds Data[j] to Scores[j]. A bias of −∞ gives −∞ even for a score of NaN.
	AddBias func(AdjustArgs)
	// Softcap sets Scores[j] = Cap·tanh(Scores[j]/Cap).
	Softcap func(AdjustArgs)
	// Merge combines the attention of each row over two sets of keys, into Out and OutLog.
	Merge func(MergeArgs)
}

// AdjustArgs names Count consecutive scores.
type AdjustArgs struct {
	Scores               *float32
	Data                 unsafe.Pointer
	Count                int
	Slope, Distance, Cap float32
}

// MergeArgs names two results of attention, with the log-sum-exp of each row.
type MergeArgs struct {
	Out, Other             *float32
	OutStride, OtherStride int
	OutLog, OtherLog       *float32
	Rows, Cols             int
}

// A Lookahead is a walk over the rows that will be needed next, which kernels prefetch as they
// compute. It goes through four parts of the rows at once, since most cores read memory fastest in
// several streams. Its addresses are never dereferenced. The zero value has nothing to fetch.
type Lookahead [aheadFields]int

// The fields of a Lookahead, all in bytes.
const (
	AheadAt       = iota // the next line of the first part
	AheadRowEnd          // the end of that line's row
	AheadEnd             // the end of the first part
	AheadPart            // from one part to the next, or 0 for a single stream into the first-level cache
	AheadStride          // from one row to the next
	AheadRowBytes        // the size of a row
	AheadPace            // what to fetch at a time, where the kernel does not decide
	aheadFields
)

// AheadParts is the number of streams in a Lookahead.
const AheadParts = 4

// Aim points the walk at rows of rowBytes each, to be fetched in the given number of steps.
func (l *Lookahead) Aim(first unsafe.Pointer, rows, rowBytes, strideBytes, steps int) {
	const line = 64
	start, each := int(uintptr(first)), (rows+AheadParts-1)/AheadParts
	l[AheadPart], l[AheadStride], l[AheadPace] = each*strideBytes, strideBytes, rows*rowBytes/steps
	if strideBytes == rowBytes {
		rowBytes *= each // one long row
	}
	l[AheadAt], l[AheadRowEnd], l[AheadEnd] = start&^(line-1), start+rowBytes, start+each*strideBytes
	l[AheadRowBytes] = l[AheadRowEnd] - l[AheadAt]
}

// Join makes one stream of the parts, unless the rows have gaps between them.
func (l *Lookahead) Join() {
	if l[AheadRowEnd] >= l[AheadEnd] {
		l[AheadEnd], l[AheadPart] = l[AheadEnd]+(AheadParts-1)*l[AheadPart], 0
	}
}
