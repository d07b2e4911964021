package gomlx

import (
	"errors"
	"sync/atomic"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/profile"
)

// A profiler implements profile.BackendProfiler. It times steps, so a piece is one entry.
type profiler struct {
	session             atomic.Pointer[profile.Session]
	compiled, annotated atomic.Bool
}

func (p *profiler) AttachProfiler(session *profile.Session) error {
	if !p.session.CompareAndSwap(nil, session) {
		return errors.New("heed: another profiling session is already attached")
	}
	return nil
}

func (p *profiler) DetachProfiler(session *profile.Session) error {
	p.session.CompareAndSwap(session, nil)
	return nil
}

func (p *profiler) HasAnnotatedExecutables() (compiled, annotated bool) {
	return p.compiled.Load(), p.annotated.Load()
}

// describe returns the profile's entry for a step of nodes.
func (p *profiler) describe(graph, label string, nodes []*node, outputs []*value) profile.NodeMeta {
	meta := profile.NodeMeta{ExecName: graph, Label: label}
	meta.OpType, _ = compute.OpTypeString(label) // a piece has none
	for _, v := range outputs {
		meta.MultiOutputsShapes = append(meta.MultiOutputsShapes, v.shape)
	}
	p.compiled.Store(true)
	for _, n := range nodes {
		if n.annotation != nil {
			meta.Annotations = profile.AppendAnnotation(meta.Annotations, n.annotation, compute.OpTypeInvalid)
			p.annotated.Store(true)
		}
	}
	return meta
}

// A stopwatch times one execution. It is nil, and does nothing, if no session is recording.
type stopwatch struct {
	session        *profile.Session
	handle         *profile.ExecHandle
	token          profile.ExecToken
	start, lastLap int64
}

func (p *profiler) startStopwatch(e *executable) *stopwatch {
	session := p.session.Load()
	if session == nil {
		return nil
	}
	var steps []profile.NodeMeta
	for _, s := range e.steps {
		steps = append(steps, s.meta)
	}
	handle := session.RegisterExecutable(e, e.name, steps)
	token, recording := session.BeginExecution(e.name)
	if !recording {
		return nil
	}
	now := session.NowNs()
	return &stopwatch{session, handle, token, now, now}
}

func (w *stopwatch) lap(index int, s *step) {
	if w == nil {
		return
	}
	now, bytes := w.session.NowNs(), s.meta.OutputBytes()
	w.handle.RecordOp(index, now-w.lastLap, now-w.lastLap, 0, bytes)
	w.handle.RecordTimelineOp(index, 1, w.lastLap, now-w.lastLap, bytes)
	w.lastLap = now
}

func (w *stopwatch) stop() {
	if w != nil {
		w.session.EndExecution(w.token, w.session.NowNs()-w.start, 0)
	}
}
