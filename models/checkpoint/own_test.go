package checkpoint_test

import (
	"cmp"
	"fmt"
	"log"
	"os"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/tensor"
)

// A model of one's own reads its weights here, and runs on the public kernels. This one borrows a Llama's
// embeddings and its first layer's query weights, and lets the tokens attend to each other.
func Example_ownModel() {
	type model struct{ words, queries *kernels.Weights }
	m, err := checkpoint.Load(os.DirFS("../testdata/families/llama"), checkpoint.Options{}, func(c *checkpoint.Checkpoint) model {
		root, width := c.Root("model"), c.Size("hidden_size", 0)
		root.Ignore("layers.*")
		return model{
			words:   root.Weights("embed_tokens.weight", c.Size("vocab_size", 0), width),
			queries: root.Weights("layers.0.self_attn.q_proj.weight", width, width),
		}
	})
	if err != nil {
		log.Fatal(err)
	}

	ids, heads := []int{1, 20, 30}, 4
	rows := func() tensor.Matrix[float32] {
		return tensor.RowMajor(make([]float32, len(ids)*m.words.Cols()), len(ids), m.words.Cols())
	}
	x, q, out := rows(), rows(), rows()
	if err := cmp.Or(
		kernels.Embed(x, m.words, ids, kernels.Options{}),
		kernels.Linear(q, x, m.queries, kernels.LinearOptions{}),
		kernels.Attention(out.SplitHeads(heads), q.SplitHeads(heads), x.SplitHeads(heads), x.SplitHeads(heads), kernels.AttentionOptions{Causal: true}),
	); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the first token sees only itself:", out.Row(0)[0] == x.Row(0)[0])
	// Output: the first token sees only itself: true
}
