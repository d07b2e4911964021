package linear

import (
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Experts are gated feed-forward layers of one shape.
type Experts struct {
	Up, Down []Layer // with nothing but weights and a bias
	Hidden   int
	// Activation makes the gates, unless Limit is set, which chooses the table's GatedWithin.
	Activation int
	Limit      float32
}

// A Mixture is the checked arguments of a call that sends each row of X through a few experts.
//
// The choices are sorted by expert. All experts' first layers are then one loop of tasks, and their
// second layers another, so even one row gives many cores work. A third adds up each row's results.
type Mixture struct {
	*Experts
	Out, X, Residual, Weights matrix
	Chosen                    []int // Weights.Cols for each row

	first           int     // the band's first row
	choices         []int   // indexes of Chosen, sorted
	places          []int   // for each row, where its choices are in that order
	groups          []group // of choices
	hidden, results matrix  // a row for each choice
	pieceCols       int     // of a task
}

// A group is consecutive sorted choices of one expert.
type group struct{ expert, first, end int }

// groupRows is enough to repay reading an expert's weights.
const groupRows = 132

// Run computes the mixture. The option is the caller's Threads.
func (m *Mixture) Run(option int) {
	const mostChoices = 8192 // in a band
	perRow := m.Weights.Cols
	band := min(max(mostChoices/max(perRow, 1), 1), m.X.Rows)
	parallel.Hold(func(scratch *parallel.Scratch) {
		choices, places := parallel.Take[int](scratch, band*perRow), parallel.Take[int](scratch, band*perRow)
		counts, groups := parallel.Take[int](scratch, max(len(m.Up), band)), parallel.Take[group](scratch, band*perRow)
		hidden, results := parallel.Take[float32](scratch, band*perRow*m.Hidden), parallel.Take[float32](scratch, band*perRow*m.Out.Cols)
		for ; m.first < m.X.Rows && m.Out.Cols > 0; m.first += band {
			rows := min(band, m.X.Rows-m.first)
			m.choices, m.places, m.groups = choices[:rows*perRow], places, groups[:0]
			m.hidden, m.results = tensor.RowMajor(hidden, rows*perRow, m.Hidden), tensor.RowMajor(results, rows*perRow, m.Out.Cols)
			m.sort(counts)
			m.share(upLoop, m.Hidden, 2*m.X.Cols, m.Hidden%micro.PanelWidth == 0, option)
			m.share(downLoop, m.Out.Cols, m.Hidden, true, option)
			sumLoop.Run(m, rows, parallel.Threads(option, 2*elementwise.Arithmetic*float64(rows*perRow*m.Out.Cols)))
		}
	})
}

func (m *Mixture) sort(counts []int) {
	perRow := m.Weights.Cols
	chosen := m.Chosen[m.first*perRow:][:len(m.choices)]
	clear(counts)
	for _, expert := range chosen {
		counts[expert]++
	}
	start := 0
	for expert, count := range counts[:len(m.Up)] {
		for pieces, i := parallel.Pieces(count, groupRows), 0; i < pieces; i++ {
			m.groups = append(m.groups, group{expert, start + count*i/pieces, start + count*(i+1)/pieces})
		}
		counts[expert], start = start, start+count
	}
	for i, expert := range chosen {
		m.choices[counts[expert]] = m.first*perRow + i
		counts[expert]++
	}
	clear(counts)
	for place, choice := range m.choices {
		row := choice/perRow - m.first
		m.places[row*perRow+counts[row]] = place
		counts[row]++
	}
}

// share runs a loop over the groups, which it cuts by columns if they are too few and that can be done.
func (m *Mixture) share(loop *parallel.Loop[Mixture], cols, depth int, cuts bool, option int) {
	const nanosPerProduct, tasksPerThread = 0.006, 4
	threads := parallel.Threads(option, nanosPerProduct*float64(len(m.choices)+2*len(m.groups))*float64(cols)*float64(depth))
	if m.pieceCols = max(cols, 1); threads > 1 && cuts {
		pieces := parallel.Pieces(tasksPerThread*threads, len(m.groups))
		m.pieceCols = parallel.Pieces(cols, pieces*micro.PanelWidth) * micro.PanelWidth
	}
	loop.Run(m, len(m.groups)*parallel.Pieces(cols, m.pieceCols), threads)
}

// piece returns a task's group, its first column, and its part of a matrix with a row for each choice.
func (m *Mixture) piece(task int, all matrix) (g group, col int, part matrix) {
	pieces := parallel.Pieces(all.Cols, m.pieceCols)
	g, col = m.groups[task/pieces], task%pieces*m.pieceCols
	return g, col, all.SliceRows(g.first, g.end).SliceCols(col, min(col+m.pieceCols, all.Cols))
}

var upLoop = parallel.NewLoop(func(m *Mixture, task int, scratch *parallel.Scratch) {
	g, col, out := m.piece(task, m.hidden)
	take := func(cols int) matrix {
		return tensor.RowMajor(parallel.Take[float32](scratch, out.Rows*cols), out.Rows, cols)
	}
	x, both := take(m.X.Cols), take(2*out.Cols)
	for i, choice := range m.choices[g.first:g.end] {
		copy(x.Row(i), m.X.Row(choice/m.Weights.Cols))
	}
	gates, values := both.SliceCols(0, out.Cols), both.SliceCols(out.Cols, both.Cols)
	if up := &m.Up[g.expert]; out.Cols == m.Hidden {
		up.applyFrom(0, both, x, 1)
	} else {
		up.applyFrom(col, gates, x, 1)
		up.applyFrom(m.Hidden+col, values, x, 1)
	}
	j := elementwise.Job{Kernel: isa.Active().Gated[m.Activation], Out: out, X: gates, Y: values, Alpha: m.Limit}
	if m.Limit > 0 {
		j.Kernel = isa.Active().GatedWithin
	}
	j.Run(1, elementwise.Transcendental)
})

var downLoop = parallel.NewLoop(func(m *Mixture, task int, _ *parallel.Scratch) {
	g, col, out := m.piece(task, m.results)
	m.Down[g.expert].applyFrom(col, out, m.hidden.SliceRows(g.first, g.end), 1)
})

var sumLoop = parallel.NewLoop(func(m *Mixture, task int, _ *parallel.Scratch) {
	row, perRow := m.first+task, m.Weights.Cols
	out := m.Out.Row(row)
	if m.Residual.Data == nil {
		clear(out)
	} else {
		copy(out, m.Residual.Row(row))
	}
	for _, place := range m.places[task*perRow:][:perRow] {
		weight, result := m.Weights.Row(row)[m.choices[place]%perRow], m.results.Row(place)
		for col := 0; col < len(out); col += elementwise.Block {
			elementwise.ShortAxpy(out[col:min(col+elementwise.Block, len(out))], result[col:], weight)
		}
	}
})
