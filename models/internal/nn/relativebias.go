package nn

// RelativeBias is added to the scores of every layer.
type RelativeBias struct {
	Table  Matrix              // a row for each bucket, and a column for each head
	Bucket func(after int) int // of a key that is so far after its query
}

// expand returns a row of the bias for each head and query of the longest text.
func (r *RelativeBias) expand(p *Pass, b *Batch) Matrix {
	longest := 0
	for i := range b.Lengths {
		longest = max(longest, b.Bounds[i+1]-b.Bounds[i])
	}
	heads, buckets := r.Table.Cols, make([]int, 2*longest-1)
	for place := range buckets {
		buckets[place] = r.Bucket(place - (longest - 1))
	}
	places, bias := p.Scratch(heads, len(buckets)), p.Scratch(heads*longest, longest)
	eachPlace := func(f func(head, place, bucket int)) {
		for head := 0; head < heads && p.OK(); head++ {
			for place, bucket := range buckets {
				f(head, place, bucket)
			}
		}
	}
	eachPlace(func(head, place, bucket int) { places.Row(head)[place] = r.Table.Row(bucket)[head] })
	if p.Training() {
		p.Back(func() {
			dtable, dplaces := p.Gradient(r.Table), p.Gradient(places)
			eachPlace(func(head, place, bucket int) { dtable.Row(bucket)[head] += dplaces.Row(head)[place] })
		})
	}
	for query := 0; query < longest && p.OK(); query++ {
		rows := Matrix{Data: bias.Data[query*longest:], Rows: heads, Cols: longest, Stride: longest * longest}
		p.Copy(rows, places.SliceCols(longest-1-query, 2*longest-1-query))
	}
	return bias
}
