package tokenizer

import (
	"fmt"
	"slices"
)

// A mergeTable maps two adjacent ids, as a pairKey, to their merge.
type mergeTable map[uint64]merge

type merge struct {
	rank int32 // the lowest goes first
	id   int32
}

func pairKey(left, right int32) uint64 { return uint64(uint32(left))<<32 | uint64(uint32(right)) }

func (table mergeTable) add(pieces *trie, rank int, left, right string) error {
	node := pieces.walk(0, left)
	ids := [3]int32{pieces.id(node), pieces.find(right), pieces.id(pieces.walk(node, right))}
	for i, id := range ids {
		if id == noID || left == "" || right == "" {
			return fmt.Errorf("merge %d, %.40q, needs the token %.40q, which is not in the vocabulary",
				rank+1, [2]string{left, right}, [3]string{left, right, left + right}[i])
		}
	}
	table[pairKey(ids[0], ids[1])] = merge{rank: int32(rank), id: ids[2]}
	return nil
}

// A word is a linked list of symbols, with a queue of the merges open to them.
// Each merge takes one symbol away and queues at most two more merges, so n
// symbols take O(n log n) time.
type word struct {
	symbols []symbol
	queue   queue
}

type symbol struct {
	id         int32 // or absorbed
	prev, next int32 // outside the slice at either end of the word
	start, end int32 // in the word's text
}

// absorbed marks a symbol that has joined its left neighbor.
const absorbed = -1

func (w *word) add(id int32, start, end int) {
	n := int32(len(w.symbols))
	w.symbols = append(w.symbols, symbol{id: id, prev: n - 1, next: n + 1, start: int32(start), end: int32(end)})
}

// merge applies the table until it has no pair left that is allowed, and returns the symbols that remain.
func (w *word) merge(table mergeTable, allows func(id int32) bool) []symbol {
	for at := range int32(len(w.symbols)) {
		w.offer(at, table)
	}
	for len(w.queue) > 0 {
		best := w.queue.pop()
		m, ok := w.mergeAt(best.at, table)
		if !ok || m.rank != best.rank || !allows(m.id) {
			continue // one of the two may have merged since it was queued
		}
		left := &w.symbols[best.at]
		right := &w.symbols[left.next]
		left.id, left.next, left.end, right.id = m.id, right.next, right.end, absorbed
		if int(left.next) < len(w.symbols) {
			w.symbols[left.next].prev = best.at
		}
		w.offer(left.prev, table)
		w.offer(best.at, table)
	}
	return slices.DeleteFunc(w.symbols, func(s symbol) bool { return s.id == absorbed })
}

// mergeAt looks up the pair that begins at a symbol.
func (w *word) mergeAt(at int32, table mergeTable) (merge, bool) {
	if at < 0 || w.symbols[at].id == absorbed || int(w.symbols[at].next) == len(w.symbols) {
		return merge{}, false
	}
	left := &w.symbols[at]
	m, ok := table[pairKey(left.id, w.symbols[left.next].id)]
	return m, ok
}

func (w *word) offer(at int32, table mergeTable) {
	if m, ok := w.mergeAt(at, table); ok {
		w.queue.push(candidate{rank: m.rank, at: at})
	}
}

type candidate struct {
	rank int32
	at   int32
}

func (c candidate) before(d candidate) bool {
	return c.rank < d.rank || c.rank == d.rank && c.at < d.at
}

// A queue is a binary heap. container/heap would allocate for every candidate.
type queue []candidate

func (q *queue) push(c candidate) {
	h := append(*q, c)
	for i := len(h) - 1; i > 0 && h[i].before(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	*q = h
}

func (q *queue) pop() candidate {
	h := *q
	best, last := h[0], len(h)-1
	h[0], *q = h[last], h[:last]
	for parent, child := 0, 1; child < last; parent, child = child, 2*child+1 {
		if child+1 < last && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[parent]) {
			break
		}
		h[parent], h[child] = h[child], h[parent]
	}
	return best
}
