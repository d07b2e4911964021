package attention

import (
	"bytes"
	"iter"
	"unsafe"
)

// maskBytes yields the mask's part of each of the given rows, without repeats. As bytes, it can be
// searched with the standard library's vector code.
func (t *task) maskBytes(rows []int, keys keyRange) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		mask := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(t.Mask.Data))), len(t.Mask.Data))
		for i, start := range rows {
			if (i == 0 || start != rows[i-1]) && !yield(mask[start+t.seq.firstKey+keys.first:][:keys.len()]) {
				return
			}
		}
	}
}

// shownByMask narrows keys to the first and last that the mask shows to any of the rows.
func (t *task) shownByMask(rows []int, keys keyRange) keyRange {
	first, end := keys.len(), 0
	for row := range t.maskBytes(rows, keys) {
		if i := bytes.IndexByte(row[:first], 1); i >= 0 {
			first = i
		}
		if bytes.IndexByte(row[end:], 1) >= 0 {
			end = bytes.LastIndexByte(row, 1) + 1
		}
		if first == 0 && end == len(row) {
			break
		}
	}
	return keyRange{keys.first + first, keys.first + end}
}

// maskHides reports whether the mask hides any of the keys from any of the rows.
func (t *task) maskHides(rows []int, keys keyRange) bool {
	for row := range t.maskBytes(rows, keys) {
		if bytes.IndexByte(row, 0) >= 0 {
			return true
		}
	}
	return false
}
