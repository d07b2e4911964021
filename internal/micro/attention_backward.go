package micro

// TileGradients is what attention's backward pass adds to [Tiles].
type TileGradients struct {
	// FiniteRows sets Packed[r][c] = Scale·Data[Offsets[r] + c], or 0 where that is not finite.
	// It fills each row of Packed up to whole vectors with zeros.
	FiniteRows func(PackedRowsArgs)
	// LaneDots sets Out[lane] = Σ Data[d][lane]·Tile[d][lane] for d < Dim, rounded as Scores does.
	LaneDots func(TileProductArgs)
	// Reweigh turns each score s into its weight w = e^(s − LogSumExp[lane]), and each gradient g of
	// a weight into the score's, w·(g − Mean[lane]). Both become 0 where s is −∞. Elsewhere they
	// become NaN if Mean[lane] is not finite.
	Reweigh func(ReweighArgs)
	// ReweighDropped is Reweigh after dropout. It applies that to g first, and to w last.
	ReweighDropped func(ReweighArgs)
	// SoftcapSlope multiplies each Scores[j] that is not zero by 1 − (Data[j]/Cap)².
	SoftcapSlope func(AdjustArgs)
	// AddProduct is Scores, but each sum carries on from what Out holds.
	AddProduct func(TileProductArgs)
	// Unskew adds Relative[j + lane][lane] to Scores[j][lane].
	Unskew func(SkewArgs)
}

// ReweighArgs names a tile's scores and their weights' gradients, which are both [Keys][Width].
type ReweighArgs struct {
	Scores, Gradients *float32
	LogSumExp, Mean   *float32
	Width, Keys       int
	Counters, Salts   *uint32 // as in DropArgs
	Threshold, Scale  float32
}
