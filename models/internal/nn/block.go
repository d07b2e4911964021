package nn

import "github.com/heed/heed/models/internal/state"

// A Block is one layer: parts that each read the residual stream, and add to it.
type Block []Part

// A Part is a sublayer, such as attention. It embeds its [Norms], which the block applies.
type Part interface {
	// Forward adds the part's result for x to the residual stream. Its Scratch ends with it.
	Forward(p *Pass, to Residual, x Matrix, b *Batch)
	// Projections returns the part's linear layers.
	Projections() []*Projection
	norms() *Norms
}

// A Stateful part remembers something of a text, which it finds in [Batch.States].
type Stateful interface {
	NewState(store *state.Store) (state.State, error)
}

// A Preparer is a part with work to do before the first layer, whose Scratch lasts through all of them.
type Preparer interface {
	Prepare(p *Pass, b *Batch)
}

// Norms are those that a part f may have, which turns x into
//
//	After(x + Result(f(Before(x))))
type Norms struct {
	Before, Result, After Norm
	Parallel              bool // in place of Before(x), f reads the normed input of the part before it
}

func (n *Norms) norms() *Norms { return n }

// A Residual is the stream that a part adds to.
type Residual struct {
	Sum    Matrix
	result Norm
	wanted []int // if not nil, the rows of the part's input that Sum has
}

// Rows returns those of x that the stream still has. A part asks as soon as it has mixed the tokens.
func (r Residual) Rows(p *Pass, x Matrix) Matrix {
	if r.wanted == nil {
		return x
	}
	return p.Gather(x, r.wanted)
}

// Add adds l(x) to the rows from first on, after the part's Result norm and the dropout of a site.
func (r Residual) Add(p *Pass, first int, x Matrix, l Projection, site Site) {
	sum := r.Sum.SliceRows(first, first+x.Rows)
	if !r.result.Present() && !p.drops(site) {
		l.Apply(p, sum, x, true)
		return
	}
	defer p.Release(p.Mark())
	y := p.Project(x, l)
	p.Norm(y, r.result)
	p.Dropout(y, site)
	p.Add(sum, y)
}

// forward returns x after the block, or only its wanted rows.
func (block Block) forward(p *Pass, x Matrix, b *Batch, wanted []int) Matrix {
	to := Residual{Sum: x}
	if wanted != nil {
		to.Sum = p.Running(len(wanted), x.Cols)
		p.Copy(to.Sum, p.Gather(x, wanted))
	}
	var input Matrix
	mark := p.Mark()
	for _, part := range block {
		norms := part.norms()
		if !norms.Parallel {
			p.Release(mark)
			input, to.wanted = p.Normed(x, norms.Before), wanted
		}
		if !p.OK() {
			break
		}
		inner := p.Mark()
		b.enter(part)
		to.result = norms.Result
		part.Forward(p, to, input, b)
		p.Release(inner)
		p.Norm(to.Sum, norms.After)
		x, wanted = to.Sum, nil
	}
	p.Release(mark)
	return to.Sum
}
