package serve

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/models"
)

const maxInputs = 2048

// counting returns the options of a call, which add the tokens read to a count.
func counting(r *http.Request, tokens *int) models.Options {
	return models.Options{Context: r.Context(), Literal: true, OnRead: func(_ int, read models.Extent) { *tokens += read.Tokens }}
}

func (h *Handler) embed(w http.ResponseWriter, r *http.Request) error {
	var name string
	var input json.RawMessage
	var dimensions *int
	format, tokens := "float", 0
	opts := models.EmbedOptions{Options: counting(r, &tokens)}
	err := decode(w, r, object{"model": &name, "input": &input, "encoding_format": &format, "dimensions": &dimensions, "truncate": &opts.Truncate, "prompt_name": &opts.Prompt})
	if err != nil {
		return err
	} else if format != "float" && format != "base64" {
		return invalid("encoding_format", "must be float or base64")
	}
	m, err := h.find(name, models.Embedding)
	inputs, unfit := readInputs("input", input, maxInputs)
	if err = cmp.Or(err, unfit); err != nil {
		return err
	}
	if dimensions != nil {
		if none, err := m.Embed(nil, opts); err == nil && (*dimensions < 1 || *dimensions > none.Cols) {
			return invalid("dimensions", "is %d, but this model's vectors have from 1 to %d", *dimensions, none.Cols)
		} else if *dimensions < none.Cols {
			opts.Dimensions = *dimensions
		}
	}
	vectors, err := m.scheduler.Embed(inputs, opts)
	if err != nil {
		return err
	}
	data := make([]object, vectors.Rows)
	for i := range data {
		data[i] = object{"object": "embedding", "index": i, "embedding": vectors.Row(i)}
		if format == "base64" { // which is how JSON gets bytes
			data[i]["embedding"], _ = binary.Append(nil, binary.LittleEndian, vectors.Row(i))
		}
	}
	return sendJSON(w, http.StatusOK, object{"object": "list", "model": m.name, "data": data, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens}})
}

func (h *Handler) rerank(w http.ResponseWriter, r *http.Request) error {
	var name, query string
	var given []json.RawMessage
	var withDocuments bool
	top, tokens := math.MaxInt, 0
	opts := counting(r, &tokens)
	err := decode(w, r, object{"model": &name, "query": &query, "documents": &given, "top_n": &top, "return_documents": &withDocuments, "truncate": &opts.Truncate})
	switch {
	case err != nil:
		return err
	case query == "":
		return invalid("query", "must be a text")
	case top < 1:
		return invalid("top_n", "must be 1 or more")
	case len(given) == 0 || len(given) > maxInputs:
		return invalid("documents", "must list 1 to %d texts", maxInputs)
	}
	documents := make([]string, len(given))
	for i, raw := range given {
		text := gjson.ParseBytes(raw)
		if text.IsObject() {
			text = text.Get("text")
		}
		if documents[i] = text.Str; text.Type != gjson.String {
			return invalid("documents", "must be texts, or objects with a text")
		}
	}
	m, err := h.find(name, models.Ranking)
	if err != nil {
		return err
	}
	ranks, err := m.scheduler.Rerank(query, documents, opts)
	if err != nil {
		return err
	}
	results := make([]object, min(top, len(ranks)))
	for i := range results {
		if results[i] = (object{"index": ranks[i].Index, "relevance_score": ranks[i].Score}); withDocuments {
			results[i]["document"] = object{"text": documents[ranks[i].Index]}
		}
	}
	return sendJSON(w, http.StatusOK, object{"model": m.name, "results": results, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens}})
}
