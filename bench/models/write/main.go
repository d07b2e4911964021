// Write is heed's side of seq2seq.py. It loads the model that it is given, in float32 or int8, and answers each JSON
// request on standard input with a line of JSON.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"log"
	"os"
	"strings"
	"time"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
)

// A request has a recording, or else a prompt.
type request struct {
	WAV             []byte
	Prompt          string
	Threads, MaxNew int
}

func main() {
	flag.Parse()
	model, err := models.Load(flag.Arg(0), models.LoadOptions{Quantize: map[string]kernels.Format{"int8": kernels.INT8}[flag.Arg(1)]})
	must(err)
	for in := json.NewDecoder(os.Stdin); in.More(); {
		var r request
		must(in.Decode(&r))
		start := time.Now()
		text := write(model, r)
		must(json.NewEncoder(os.Stdout).Encode(map[string]any{"Seconds": time.Since(start).Seconds(), "Text": text}))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func write(model *models.Model, r request) string {
	var text strings.Builder
	opts := models.Options{Threads: r.Threads}
	if r.WAV != nil {
		for segment, err := range model.Transcribe(bytes.NewReader(r.WAV), models.TranscribeOptions{Language: "en", Options: opts}) {
			must(err)
			text.WriteString(segment.Text + " ")
		}
		return text.String()
	}
	for token, err := range model.Generate(models.Text(r.Prompt), models.GenerateOptions{Writing: models.Writing{MaxNew: r.MaxNew}, Options: opts}) {
		must(err)
		text.WriteString(token.Text)
	}
	return text.String()
}
