package gomlx

import (
	"slices"
)

// A stage is a piece for the stock backend, which may be empty, and the kernels that follow it.
type stage struct {
	piece
	kernels []*node
}

// cut divides the main function into as few stages as its dependencies allow. It leaves out the
// nodes that no result needs, and the constant ones, which each piece repeats for itself.
func cut(main *function) []stage {
	nodes, onHeed := liveNodes(main)
	var stages []stage
	stageOf := map[*node]int{}
	for _, n := range nodes {
		at := 0
		for _, v := range reads(n, onHeed[n]) {
			if onHeed[v.node] && !onHeed[n] {
				at = max(at, stageOf[v.node]+1)
			} else {
				at = max(at, stageOf[v.node])
			}
		}
		stageOf[n] = at
		for len(stages) <= at {
			stages = append(stages, stage{})
		}
		if onHeed[n] {
			stages[at].kernels = append(stages[at].kernels, n)
		} else {
			stages[at].nodes = append(stages[at].nodes, n)
		}
	}
	connect(stages, main)
	return stages
}

// liveNodes returns the nodes to run in each execution, in order, and which of them heed runs.
func liveNodes(main *function) (nodes []*node, onHeed map[*node]bool) {
	// Heed runs the kernels that are worth a cut, and the glue that follows from them or leads to what it runs.
	onHeed = map[*node]bool{}
	for _, n := range main.nodes {
		onHeed[n] = n.kernel != nil && (!n.kernel.glue || slices.ContainsFunc(reads(n, true), func(v *value) bool { return onHeed[v.node] }))
	}
	needed, feedsHeed := map[*node]bool{}, map[*node]bool{}
	need := func(v *value, byHeed bool) {
		if !v.constant && !slices.Contains(main.parameters, v) {
			needed[v.node] = true
			feedsHeed[v.node] = feedsHeed[v.node] || byHeed
		}
	}
	for _, v := range main.results {
		need(v, false)
	}
	for _, n := range slices.Backward(main.nodes) {
		if !needed[n] {
			continue
		}
		nodes = append(nodes, n)
		onHeed[n] = onHeed[n] || n.kernel != nil && feedsHeed[n]
		for _, v := range reads(n, onHeed[n]) {
			need(v, onHeed[n])
		}
	}
	slices.Reverse(nodes)
	return nodes, onHeed
}

// reads returns the values that must be there before n runs. Kernels see through a Reshape.
func reads(n *node, onHeed bool) (values []*value) {
	if !onHeed {
		return n.inputs
	}
	for _, v := range n.kernel.inputs {
		if v != nil {
			values = append(values, v.source())
		}
	}
	return values
}

// connect finds the inputs and outputs of each piece.
func connect(stages []stage, main *function) {
	pieceOf := map[*node]*piece{}
	export := func(v *value) {
		if p := pieceOf[v.node]; p != nil && !slices.Contains(p.outputs, v) {
			p.outputs = append(p.outputs, v)
		}
	}
	for i := range stages {
		p := &stages[i].piece
		for _, n := range p.nodes {
			pieceOf[n] = p
			for _, v := range n.inputs {
				if !v.constant && pieceOf[v.node] != p && !slices.Contains(p.inputs, v) {
					p.inputs = append(p.inputs, v)
					export(v)
				}
			}
		}
		p.learnAxes(main.parameters)
		for _, n := range stages[i].kernels {
			for _, v := range reads(n, true) {
				export(v)
			}
		}
	}
	for _, v := range main.results {
		export(v)
	}
}

// learnAxes adds the parameters whose dynamic axes the inputs lack, as an operation may refer to one by name alone.
func (p *piece) learnAxes(parameters []*value) {
	for _, parameter := range parameters {
		for _, axis := range dynamicAxes(parameter) {
			if !slices.ContainsFunc(p.inputs, func(v *value) bool { return slices.Contains(dynamicAxes(v), axis) }) {
				p.inputs = append(p.inputs, parameter)
			}
		}
	}
}

// dynamicAxes returns the names of v's dynamic axes.
func dynamicAxes(v *value) (names []string) {
	for axis := range v.shape.Rank() {
		if v.shape.IsAxisDynamic(axis) {
			names = append(names, v.shape.AxisName(axis))
		}
	}
	return names
}
