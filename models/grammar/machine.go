package grammar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
)

// What a machine remembers before it starts afresh, and the most work for one token.
const (
	maxStates = 4096
	maxMasks  = 512
	maxFrames = 1 << 18
	maxWork   = 1 << 21
)

var errAmbiguous = errors.New("grammar: the text so far can be read in too many ways; make the choices of anyOf or of the pattern differ sooner")

// A frame is the top of a stack of what remains to be read. The empty stack is nil.
type frame struct {
	position
	id, visit int
}

type position struct {
	node  *node
	count int // of the parts or turns that are done
	below *frame
}

// A state is all the stacks that a text can have led to, each with a span on top. Its moves are found when first needed.
type state struct {
	stacks   []*frame
	complete bool
	open     bool // any plain token can come next
	era      int
	next     [256]*state
	mask     []uint64
}

// A machine is a grammar's automaton for one vocabulary.
type machine struct {
	words *vocabulary

	mutex    sync.Mutex
	frames   map[position]*frame
	states   map[string]*state
	expanded map[string]*state // by the stacks that a byte has left, which many bytes share
	dead     *state

	era, masks, ids, visits, work int
}

func newMachine(words *vocabulary) *machine {
	return &machine{words: words, frames: map[position]*frame{}, states: map[string]*state{}, expanded: map[string]*state{}, dead: new(state)}
}

func (m *machine) push(n *node, count int, below *frame) *frame {
	at := position{n, count, below}
	f := m.frames[at]
	if f == nil {
		m.ids++
		f = &frame{position: at, id: m.ids}
		m.frames[at] = f
	}
	return f
}

func (m *machine) start(root *node) *state {
	m.work = 0
	return m.expand([]*frame{m.push(root, 0, nil)})
}

// expand returns the state of some stacks, after all moves that read nothing.
func (m *machine) expand(todo []*frame) *state {
	var stacks []*frame
	var complete, open bool
	for m.visits++; len(todo) > 0; m.work++ {
		f := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if complete = complete || f == nil; f == nil || f.visit == m.visits {
			continue
		}
		f.visit = m.visits
		switch n := f.node; {
		case n.kind == spanKind:
			stacks = append(stacks, f)
		case n.kind == eitherKind:
			for _, choice := range n.parts {
				todo = append(todo, m.push(choice, 0, f.below))
			}
		case n.kind == repeatKind:
			open = open || n.parts[0] == stringCharacter && n.most-f.count >= plainLength
			todo = m.turn(todo, f)
		case len(n.parts) == 0:
			todo = append(todo, f.below)
		case f.count == len(n.parts)-1: // the last part takes the frame's place, so a loop does not grow the stack
			todo = append(todo, m.push(n.parts[f.count], 0, f.below))
		default:
			todo = append(todo, m.push(n.parts[f.count], 0, m.push(n, f.count+1, f.below)))
		}
	}
	return m.intern(stacks, complete, open)
}

// turn adds the moves of a repeat: to leave it, and to go round again.
func (m *machine) turn(todo []*frame, f *frame) []*frame {
	n, count := f.node, f.count+1
	if f.count >= n.least {
		todo = append(todo, f.below)
	}
	if n.most == unbounded {
		count = min(count, n.least)
	}
	if f.count < n.most {
		todo = append(todo, m.push(n.parts[0], 0, m.push(n, count, f.below)))
	}
	return todo
}

// keyOf sorts some stacks, and names their set, with or without the empty one.
func keyOf(stacks []*frame, empty bool) string {
	slices.SortFunc(stacks, func(a, b *frame) int { return cmp.Compare(a.id, b.id) })
	var key []byte
	if empty {
		key = append(key, 0)
	}
	for _, f := range stacks {
		key = binary.AppendUvarint(key, uint64(f.id))
	}
	return string(key)
}

func (m *machine) intern(stacks []*frame, complete, open bool) *state {
	if len(stacks) == 0 && !complete {
		return m.dead
	}
	key := keyOf(stacks, complete)
	s := m.states[key]
	if s == nil {
		s = &state{stacks: stacks, complete: complete, open: open, era: m.era}
		m.states[key] = s
		m.work += len(s.next) / 4
	}
	return s
}

func (m *machine) move(s *state, b byte) *state {
	if s.next[b] != nil {
		return s.next[b]
	}
	var todo []*frame
	var complete bool
	for _, f := range s.stacks {
		if f.node.low <= b && b <= f.node.high {
			if complete = complete || f.below == nil; f.below != nil {
				todo = append(todo, f.below)
			}
		}
	}
	m.work += len(s.stacks)/16 + len(todo)
	key := keyOf(todo, complete)
	if m.expanded[key] == nil {
		if complete {
			todo = append(todo, nil)
		}
		m.expanded[key] = m.expand(todo)
	}
	s.next[b] = m.expanded[key]
	return s.next[b]
}

// read returns the state after a text, or nil if that is too much work.
func (m *machine) read(s *state, text string) *state {
	m.work = 0
	for i := range len(text) {
		if s = m.move(s, text[i]); m.work > maxWork {
			return nil
		}
	}
	return s
}

func (n *node) matches(text string) bool {
	m := newMachine(nil)
	s := m.start(n)
	for i := 0; i < len(text) && s != nil; i++ {
		s = m.read(m.current(s), text[i:i+1])
	}
	return s != nil && s.complete
}

// current bounds the machine's memory, and returns a state's like among those that it still has.
func (m *machine) current(s *state) *state {
	if max(len(m.states), len(m.expanded)/2) > maxStates || m.masks > maxMasks || len(m.frames) > maxFrames {
		m.frames, m.states, m.masks, m.era = map[position]*frame{}, map[string]*state{}, 0, m.era+1
		m.expanded = map[string]*state{}
	}
	if s.era == m.era {
		return s
	}
	return m.intern(slices.Clone(s.stacks), s.complete, s.open)
}

// mask walks the vocabulary's trie from a state, and leaves each branch at the first byte that cannot come.
// It returns nil if that is too much work.
func (m *machine) mask(s *state) []uint64 {
	if s.mask != nil {
		return s.mask
	}
	mask, trie := make([]uint64, len(m.words.plain)), m.words.all
	if s.open {
		trie = m.words.others
		copy(mask, m.words.plain)
	}
	path := make([]*state, m.words.longest+1)
	path[0], m.work = s, 0
	for i := 0; i < len(trie); {
		branch := &trie[i]
		next := path[branch.depth].next[branch.b]
		if next == nil {
			if next = m.move(path[branch.depth], branch.b); m.work > maxWork {
				return nil
			}
		}
		if next == m.dead {
			i = int(branch.end)
			continue
		}
		if branch.token >= 0 {
			mask[branch.token/64] |= 1 << (branch.token % 64)
		}
		path[branch.depth+1] = next
		i++
	}
	s.mask, m.masks = mask, m.masks+1
	return mask
}

type matcher struct {
	*machine
	at *state // nil after too much work
}

func (m *matcher) Allowed() (mask []uint64, complete bool, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.at != nil {
		m.at = m.current(m.at)
		mask = m.mask(m.at)
	}
	if mask == nil {
		return nil, false, errAmbiguous
	}
	return mask, m.at.complete, nil
}

func (m *matcher) Accept(id int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.at != nil {
		m.at = m.read(m.at, m.words.bytes[id])
	}
}
