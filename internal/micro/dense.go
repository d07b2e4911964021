package micro

import "unsafe"

// PanelWidth is the columns in a panel: a strip of a matrix whose rows follow one another without
// gaps. It is the same in every table, so packed weights suit them all.
const PanelWidth = 16

// Dense holds the matrix products. For the same matrices, all of them give the same bits:
//
//	Out[r][c] = Alpha·(Σ A[r][k]·B[k][c], from zero in the order of k) + Beta·From[r][c]
//
// Out may be From, and Depth may be zero.
type Dense struct {
	// MultiplyPanels takes up to TileRows rows, and B as whole panels that lie BStride apart.
	MultiplyPanels [Storages]func(ProductArgs)
	// CombineRows takes up to TileRows rows, and B[k][c] at k·BStride + c. It needs Partial.
	CombineRows func(ProductArgs)
	// CombineColumns takes one row, and B[k][c] at c·BStride + k. Cols is a multiple of PanelWidth.
	CombineColumns func(ProductArgs)
}

// Doubles holds the kernels of the same names for float64, whose panels are PanelWidth/2 columns wide.
// They ignore Ahead.
type Doubles struct {
	MultiplyPanels64, CombineRows64, CombineColumns64 func(ProductArgs)
	Transpose64                                       func(CopyArgs)
}

// AheadRound is how many rows of each panel MultiplyPanels prefetches at a time.
const AheadRound = 4

// ProductArgs names the matrices of a product.
type ProductArgs struct {
	Out, From, A, B       unsafe.Pointer
	OutStride, FromStride int
	AStride, BStride      int
	Rows, Cols, Depth     int
	// While it reads B, MultiplyPanels prefetches from Ahead elements further on. That
	// place moves by AheadStep every AheadRound k, so that several calls can share the fetching.
	// With a step of zero, it only runs a little ahead of its own loads.
	Ahead, AheadStep int
	Partial          unsafe.Pointer // room for Rows × Cols values
	PartialStride    int
	Alpha, Beta      float32
	Alpha64, Beta64  float64 // take their place in Doubles
}

// Packing moves matrices into and out of panels.
type Packing struct {
	// Transpose sets Out[c][r] = X[r][c].
	Transpose [Storages]func(CopyArgs)
	// FlipSquares transposes each of Rows squares of PanelWidth, which follow one another in X and lie
	// OutStride apart in Out. It prefetches XStride further on.
	FlipSquares [Storages]func(CopyArgs)
	// FindSubnormal sets the one float32 at Out to zero, unless X has a number that is subnormal as float32.
	FindSubnormal [Storages]func(CopyArgs)
	// PackPanels copies float32 X to panels that lie OutStride apart, and fills the last with zeros.
	PackPanels func(CopyArgs)
	// UnpackColumn sets the float32 Out[k] = X[k·PanelWidth] for k below Cols. It may read up to
	// UnpackSlack elements past the last of those.
	UnpackColumn [Storages]func(CopyArgs)
}

// UnpackSlack bounds how far UnpackColumn reads past its column: a vector's worth of rows.
const UnpackSlack = 16 * PanelWidth
