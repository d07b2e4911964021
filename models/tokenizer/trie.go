package tokenizer

import (
	"cmp"
	"slices"
	"strings"
)

// noID stands for no token, and noNode for a way that leads out of a trie.
const (
	noID   = -1
	noNode = -1
)

// An item is a token with its id.
type item struct {
	text string
	id   int32
}

// A trie finds tokens and their prefixes, in nine bytes a node. Nodes are
// numbered breadth first from the root, 0, so each one's children are a range.
type trie struct {
	labels   string  // the byte that leads to each node
	children []int32 // those of node n are children[n] up to children[n+1]
	ids      []int32 // of the token that ends at each node, or noID
}

// newTrie reorders items. Of equal texts, the highest id counts.
func newTrie(items []item) *trie {
	slices.SortFunc(items, func(a, b item) int {
		if order := strings.Compare(a.text, b.text); order != 0 {
			return order
		}
		return cmp.Compare(a.id, b.id)
	})
	nodes, previous := 1, ""
	for _, it := range items {
		shared := 0
		for shared < len(previous) && previous[shared] == it.text[shared] {
			shared++
		}
		nodes, previous = nodes+len(it.text)-shared, it.text
	}
	t := &trie{children: make([]int32, 0, nodes+1), ids: make([]int32, 0, nodes)}
	labels := make([]byte, 1, nodes)
	type group struct{ start, end int32 } // the items below a node
	level, below := []group{{0, int32(len(items))}}, []group(nil)
	for depth := 0; len(level) > 0; depth++ {
		for _, g := range level {
			id, at := int32(noID), g.start
			for ; at < g.end && len(items[at].text) == depth; at++ {
				id = items[at].id
			}
			t.ids, t.children = append(t.ids, id), append(t.children, int32(len(labels)))
			for at < g.end {
				start, label := at, items[at].text[depth]
				for at < g.end && items[at].text[depth] == label {
					at++
				}
				labels, below = append(labels, label), append(below, group{start, at})
			}
		}
		level, below = below, level[:0]
	}
	t.labels, t.children = string(labels), append(t.children, int32(len(labels)))
	return t
}

func (t *trie) step(node int32, label byte) int32 {
	first := t.children[node]
	if i := strings.IndexByte(t.labels[first:t.children[node+1]], label); i >= 0 {
		return first + int32(i)
	}
	return noNode
}

// walk follows text from a node, which may be noNode.
func (t *trie) walk(node int32, text string) int32 {
	for i := 0; i < len(text) && node != noNode; i++ {
		node = t.step(node, text[i])
	}
	return node
}

// id returns the token at a node, which may be noNode.
func (t *trie) id(node int32) int32 {
	if node == noNode {
		return noID
	}
	return t.ids[node]
}

func (t *trie) find(text string) int32 { return t.id(t.walk(0, text)) }

// longest returns the longest start of text that leads from a node to a token
// that is allowed. Its length is 0 if there is none.
func (t *trie) longest(node int32, text string, allows func(id int32) bool) (id int32, length int) {
	for i := 0; i < len(text) && node != noNode; i++ {
		node = t.step(node, text[i])
		if found := t.id(node); found != noID && allows(found) {
			id, length = found, i+1
		}
	}
	return id, length
}
