package nn

import "slices"

// RelativeBias is added to the scores of every layer.
type RelativeBias struct {
	Table Matrix // a row for each bucket, and a column for each head
	// Buckets has that of each distance, with the query's own in the middle. Keys farther away take the ends.
	Buckets []int
}

// byDistance returns the kernels' DistanceBias, as far as the longest text needs it.
func (r *RelativeBias) byDistance(p *Pass, b *Batch) Matrix {
	unused := max(len(r.Buckets)/2-slices.Max(b.Lengths), 0)
	buckets := r.Buckets[unused : len(r.Buckets)-unused]
	places := p.Scratch(r.Table.Cols, len(buckets))
	eachPlace := func(f func(place, entry int)) {
		for head := range places.Rows {
			for i, bucket := range buckets {
				f(head*places.Cols+i, bucket*places.Rows+head)
			}
		}
	}
	eachPlace(func(place, entry int) { places.Data[place] = r.Table.Data[entry] })
	if p.Training() {
		p.OnBackward(func() {
			if dtable, dplaces := p.Gradient(r.Table), p.Gradient(places); dtable.Rows > 0 {
				eachPlace(func(place, entry int) { dtable.Data[entry] += dplaces.Data[place] })
			}
		})
	}
	return places
}
