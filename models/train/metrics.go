package train

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// topTen is how far down a ranking counts.
const topTen = 10

// ranks numbers values from the lowest. Equal ones share their mean rank.
func ranks(values []float32) []float64 {
	sorted, out := slices.Sorted(slices.Values(values)), make([]float64, len(values))
	for i, value := range values {
		first, _ := slices.BinarySearch(sorted, value)
		end, _ := slices.BinarySearch(sorted, math.Nextafter32(value, math.MaxFloat32))
		out[i] = float64(first+end-1) / 2
	}
	return out
}

// spearman returns the correlation of two lists' ranks, or 0 if either has only one value.
func spearman(x, y []float32) float64 {
	a, b, mean := ranks(x), ranks(y), float64(len(x)-1)/2
	var ab, aa, bb float64
	for i := range a {
		ab, aa, bb = ab+(a[i]-mean)*(b[i]-mean), aa+(a[i]-mean)*(a[i]-mean), bb+(b[i]-mean)*(b[i]-mean)
	}
	if aa == 0 || bb == 0 {
		return 0
	}
	return ab / math.Sqrt(aa*bb)
}

// meanNDCG is over the queries whose documents differ in gain, or 0 if there are none.
func meanNDCG(queries []string, outputs, gains []float32) float64 {
	documents := map[string][]int{}
	for i, query := range queries {
		documents[query] = append(documents[query], i)
	}
	gain := func(list []int, by []float32) (sum float64) {
		list = slices.SortedFunc(slices.Values(list), func(i, j int) int { return cmp.Or(cmp.Compare(by[j], by[i]), cmp.Compare(gains[i], gains[j])) })
		for place, i := range list[:min(len(list), topTen)] {
			sum += float64(gains[i]) / math.Log2(float64(place+2))
		}
		return sum
	}
	var sum, count float64
	for i, query := range queries {
		if list := documents[query]; list[0] == i && slices.ContainsFunc(list, func(j int) bool { return gains[j] != gains[i] }) {
			sum, count = sum+gain(list, outputs)/gain(list, gains), count+1
		}
	}
	return sum / max(count, 1)
}

// An entity is the words from first to last.
type entity struct {
	kind        string
	first, last int
}

// entities reads tags in BIO, BIOES or BILOU, as conlleval does. A tag without a prefix continues its own kind.
func entities(tags []string) (found []entity) {
	open := false
	for i, tag := range tags {
		place, kind, cut := strings.Cut(tag, "-")
		if !cut || len(place) != 1 || !strings.ContainsAny(place, "BIESLU") {
			place, kind = "I", tag
		}
		switch {
		case tag == outside || tag == unnamed(0):
			place = "E"
		case open && !strings.ContainsAny(place, "BSU") && found[len(found)-1].kind == kind:
			found[len(found)-1].last = i
		default:
			found = append(found, entity{kind, i, i})
		}
		open = place == "B" || place == "I"
	}
	return found
}
