package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/heed/heed/models"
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

// entities reads a tag for each word. Their bounds count words.
func entities(labels []string) []models.Entity {
	tags := make([]models.Tag, len(labels))
	for i, label := range labels {
		if label == unnamed(0) {
			label = outside
		}
		tags[i] = models.Tag{Class: models.Class{Label: label}, Word: i, Start: i, End: i + 1}
	}
	return models.Entities(tags)
}
