package models

import (
	"iter"
	"slices"
	"sync"

	"github.com/heed/heed/models/internal/nn"
)

// packTokens is about how many tokens go through an encoder together. A longer call takes turns with the others.
const packTokens = 2048

// A packer runs the sequences of concurrent calls through an encoder together.
type packer struct {
	model   *Model
	threads int

	mutex sync.Mutex
	queue []*parcel
	busy  bool
}

// A parcel is some sequences of one call, and then their states.
type parcel struct {
	sequences []nn.Sequence
	tokens    int
	states    []nn.Matrix
	done      chan error
}

// states yields the last hidden states of each sequence, in order.
func (m *Model) states(p *nn.Pass, batch []nn.Sequence, k *packer) iter.Seq2[int, nn.Matrix] {
	if k == nil || k.model.net.Tokens != m.net.Tokens { // a route may have its own encoder
		return m.net.Reader().States(p, batch)
	}
	var cancelled <-chan struct{}
	if p.Context != nil {
		cancelled = p.Context.Done()
	}
	return func(yield func(int, nn.Matrix) bool) {
		for first, end := 0, 0; first < len(batch) && p.OK(); first = end {
			own := &parcel{done: make(chan error, 1)}
			for ; end < len(batch) && own.tokens < packTokens; end++ {
				own.sequences, own.tokens = batch[first:end+1], own.tokens+len(batch[end].IDs)
			}
			k.submit(own)
			select {
			case err := <-own.done:
				p.Check(err)
			case <-cancelled:
				k.withdraw(own)
			}
			for i := first; i < end; i++ {
				if !p.OK() || !yield(i, own.states[i-first]) {
					return
				}
			}
		}
	}
}

func (k *packer) submit(own *parcel) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.queue = append(k.queue, own); !k.busy {
		k.busy = true
		go func() {
			for pack := k.take(); len(pack) > 0; pack = k.take() {
				k.run(pack)
			}
		}()
	}
}

func (k *packer) withdraw(own *parcel) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.queue = slices.DeleteFunc(k.queue, func(other *parcel) bool { return other == own })
}

func (k *packer) take() (pack []*parcel) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for tokens := 0; len(pack) < len(k.queue) && tokens < packTokens; tokens += pack[len(pack)-1].tokens {
		pack = append(pack, k.queue[len(pack)])
	}
	k.queue, k.busy = slices.Delete(k.queue, 0, len(pack)), len(pack) > 0
	return pack
}

func (k *packer) run(pack []*parcel) {
	var batch []nn.Sequence
	for _, own := range pack {
		batch = append(batch, own.sequences...)
	}
	p, states := nn.Begin(nn.ForwardOptions{Threads: k.threads}), make([]nn.Matrix, len(batch))
	for i, x := range k.model.net.Reader().States(p, batch) {
		states[i] = p.Result(x.Rows, x.Cols)
		p.Copy(states[i], x)
	}
	err := p.End()
	for i, own := range pack {
		if err != nil && len(pack) > 1 { // find the call that is at fault
			k.run(pack[i : i+1])
			continue
		}
		own.states, states = states[:len(own.sequences)], states[len(own.sequences):]
		own.done <- err
	}
}
