// Embed is heed's side of embeddings.py. It loads the model that it is given, in float32, bf16 or int8, and answers each JSON
// request on standard input with a line of JSON.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"time"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
)

type request struct {
	Texts            []string
	Threads, Repeats int
}

type reply struct {
	Seconds []float64
	Vectors []float32
}

func main() {
	flag.Parse()
	opts := models.LoadOptions{Quantize: map[string]kernels.Format{"bf16": kernels.BF16, "int8": kernels.INT8}[flag.Arg(1)]}
	model, err := models.Load(flag.Arg(0), opts)
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); err == nil; {
		err = answer(model, in, out)
	}
	if !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

func answer(model *models.Model, in *json.Decoder, out *json.Encoder) error {
	var r request
	if err := in.Decode(&r); err != nil {
		return err
	}
	var result reply
	for range r.Repeats {
		start := time.Now()
		vectors, err := model.Embed(models.Texts(r.Texts...), models.EmbedOptions{Options: models.Options{Truncate: true, Threads: r.Threads}})
		if err != nil {
			return err
		}
		result = reply{append(result.Seconds, time.Since(start).Seconds()), vectors.Data}
	}
	return out.Encode(result)
}
