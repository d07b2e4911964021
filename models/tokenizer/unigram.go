package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
)

// unknownPenalty is how far an unknown character scores below the worst piece.
const unknownPenalty = 10

// A unigram model cuts a word into the pieces whose scores have the highest sum.
type unigram struct {
	pieces       *trie
	scores       []float64
	unknownScore float64
	unknown      int32
	fallback     *byteIDs

	// ids is set for a SentencePiece file, whose pieces take their ids from
	// another vocabulary, and whose sums are kept as float32.
	ids *trie
}

func newUnigram(s modelSettings, v *vocabulary) (model, error) {
	u := &unigram{
		pieces: cmp.Or(s.scored, v).pieces, scores: s.scores,
		unknownScore: slices.Min(s.scores) - unknownPenalty, unknown: s.unknown(v),
	}
	if s.scored != nil {
		u.ids, u.unknownScore = v.pieces, float64(float32(u.unknownScore))
	} else if s.UnknownID != nil {
		if *s.UnknownID < 0 || *s.UnknownID >= len(s.scores) {
			return nil, fmt.Errorf("unk_id %d is not in the vocabulary", *s.UnknownID)
		}
		u.unknown = int32(*s.UnknownID)
	}
	if s.ByteFallback {
		u.fallback = newByteIDs(v.pieces, fallbackTokens)
	}
	return u.encode, nil
}

// A path is the best way found to a place in a word, known by its last piece.
type path struct {
	score  float64
	id     int32 // or noID, for an unknown character
	length int32 // 0 until a way is found
}

// encode runs Viterbi's algorithm. Wherever no piece reaches across, the best
// path so far is final, and is emitted: so the lattice stays short.
func (u *unigram) encode(e *encoder, p piece) {
	base, known := 0, 0 // the lattice begins at base; text[known:base] is unknown
	e.lattice = append(e.lattice[:0], path{})
	for at := 0; at < len(p.text) && !e.done(); {
		char := charLength(p.text[at:])
		spelled := false
		for node, end := int32(0), at+1; end <= len(p.text); end++ {
			if node = u.pieces.step(node, p.text[end-1]); node == noNode {
				break
			}
			if id := u.pieces.ids[node]; id != noID && (u.ids != nil || e.allows(id)) {
				u.offer(e, at-base, end-at, id, u.scores[id])
				spelled = spelled || end-at == char
			}
		}
		if !spelled {
			u.offer(e, at-base, char, noID, u.unknownScore)
		}
		if at += char; at-base == len(e.lattice)-1 {
			known = u.emitBest(e, p, base, known)
			base, e.lattice = at, append(e.lattice[:0], path{score: e.lattice[at-base].score})
		}
	}
	u.emitUnknown(e, p, known, base)
}

func (u *unigram) offer(e *encoder, from, length int, id int32, score float64) {
	for len(e.lattice) <= from+length {
		e.lattice = append(e.lattice, path{})
	}
	score += e.lattice[from].score
	if u.ids != nil {
		score = float64(float32(score))
	}
	if best := &e.lattice[from+length]; best.length == 0 || score > best.score {
		*best = path{score: score, id: id, length: int32(length)}
	}
}

// emitBest emits the path to the end of the lattice, except for any unknown text
// at its end, which more may join. It returns where that text begins.
func (u *unigram) emitBest(e *encoder, p piece, base, known int) int {
	// Turn the links around, so that each place holds the piece that leaves it.
	end := len(e.lattice) - 1
	for at, link := end, e.lattice[end]; at > 0; {
		at -= int(link.length)
		link, e.lattice[at] = e.lattice[at], link
	}
	for at := 0; at < end; at += int(e.lattice[at].length) {
		id, start := e.lattice[at].id, base+at
		stop := start + int(e.lattice[at].length)
		if id == noID || u.ids == nil && id == u.unknown {
			continue
		}
		u.emitUnknown(e, p, known, start)
		if known = stop; u.ids == nil {
			e.emit(id, p, start, stop)
		} else {
			u.emitUnknown(e, p, start, stop)
		}
	}
	return known
}

// emitUnknown emits some text whose id the lattice does not give.
func (u *unigram) emitUnknown(e *encoder, p piece, start, end int) {
	text := p.text[start:end]
	if text == "" {
		return
	}
	if id := cmp.Or(u.ids, u.pieces).find(text); e.allows(id) {
		e.emit(id, p, start, end)
	} else if u.fallback.spells(text) {
		for i := range len(text) {
			e.emit(u.fallback[text[i]], p, start, end)
		}
	} else {
		e.emitUnknown(u.unknown, p, start, end)
	}
}
