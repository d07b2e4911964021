package models

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
)

// A Task is something that a model may be able to do.
type Task int

// The tasks, each with its method.
const (
	Embedding      Task = iota // [Model.Embed]
	Classification             // [Model.Classify]
	Ranking                    // [Model.Rerank]
	Tagging                    // [Model.Tag]
	MaskFilling                // [Model.FillMask]
	Generation                 // [Model.Generate]
	Scoring                    // [Model.Score]
	Transcription              // [Model.Transcribe]
	Answering                  // [Model.Answer]
)

// Can returns nil if the model can do a task, or else an error that says why not and matches
// [errors.ErrUnsupported].
func (m *Model) Can(task Task) error {
	lacks := func(has bool, what string) error {
		if has {
			return nil
		}
		return files.Unsupportedf("this %s checkpoint %s", m.net.Type, what)
	}
	labels := len(m.classifier.labels)
	switch kind, heads := m.net.Kind, m.net.Heads; {
	case task < Embedding || task > Answering:
		return files.Unsupportedf("there is no task %d", task)
	case task == Transcription:
		return lacks(kind == family.Transcriber, "does not transcribe speech")
	case task == Generation:
		return cmp.Or(lacks(kind == family.Decoder || kind == family.EncoderDecoder, "does not generate text"),
			lacks(heads[nn.NextToken] != nil, "has no output layer (lm_head)"))
	case task == Scoring && kind == family.SegmentDecoder:
		return nil
	case task == Scoring:
		return cmp.Or(lacks(kind == family.Decoder || kind == family.EncoderDecoder, "does not score texts"), m.Can(Generation))
	case task == Embedding:
		return lacks(kind == family.Encoder || kind == family.Decoder || m.net.Type == family.T5, "does not embed texts")
	case task == Ranking && (m.ranking.err != nil || m.ranking.value != nil && m.ranking.value.Verdict != nil) && heads[nn.NextToken] != nil:
		return nil
	case task == Answering:
		return lacks(heads[nn.Span] != nil, "has no head that finds answers (qa_outputs)")
	case task == Classification:
		return lacks(heads[nn.TextClass] != nil, "has no head that classifies texts by the labels of config.json")
	case task == Ranking:
		return cmp.Or(m.Can(Classification), lacks(labels <= 2, fmt.Sprintf("has %d outputs, but ranking needs one or two", labels)))
	case task == Tagging:
		return lacks(heads[nn.TokenClass] != nil, "has no head that classifies tokens by the labels of config.json")
	case task == MaskFilling:
		return lacks(heads[nn.MaskedToken] != nil, "has no masked-token head")
	}
	return nil
}
