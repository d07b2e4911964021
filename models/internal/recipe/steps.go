package recipe

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
)

// A step returns what becomes of a vector, which it may overwrite.
type step func(p *nn.Pass, x nn.Matrix) nn.Matrix

// Vector returns one row for a text, from its last hidden states, of which the first few are its
// prompt's. It is in a Scratch buffer.
func (r *Pipeline) Vector(p *nn.Pass, m *nn.Model, states nn.Matrix, prompt int) nn.Matrix {
	x := p.Scratch(1, r.pooled)
	for i, pooling := range r.Poolings {
		m.Pool(p, nn.Columns(x, i, m.Width()), states, prompt, pooling)
	}
	for i := 0; i < len(r.steps) && p.OK(); i++ {
		x = r.steps[i](p, x)
	}
	p.RequireFinite(x, "the modules after the encoder")
	return x.SliceCols(0, r.Width)
}

func (r *Pipeline) readStep(folder fs.FS, m Module) error {
	switch m.class() {
	case "Dense":
		return within(folder, m, "config.json", r.readDense)
	case "LayerNorm":
		return within(folder, m, "config.json", func(c *checkpoint.Checkpoint) {
			norm := nn.LoadLayerNorm(c.Root(""), "norm", r.Width, 1e-5, nn.WithBias)
			r.steps = append(r.steps, func(p *nn.Pass, x nn.Matrix) nn.Matrix { return p.Normed(x, norm) })
		})
	case "Normalize":
		r.steps = append(r.steps, Normalize)
		if m.Path == "" || !(&files.Reader{FS: folder}).Has(path.Join(m.Path, "config.json")) {
			return nil
		}
		return within(folder, m, "config.json", requireSentences)
	case "Dropout":
		r.steps, r.Dropout = append(r.steps, dropout), 0.2
		if m.Path == "" || !(&files.Reader{FS: folder}).Has(path.Join(m.Path, "config.json")) {
			return nil
		}
		return within(folder, m, "config.json", func(c *checkpoint.Checkpoint) { r.Dropout = checkpoint.Setting(c.Config, "dropout", r.Dropout) })
	}
	return files.Unsupportedf("modules.json: the module %.80q is not supported, only Dense, LayerNorm, Normalize and Dropout", m.Type)
}

func dropout(p *nn.Pass, x nn.Matrix) nn.Matrix {
	p.Dropout(x, nn.AtHead)
	return x
}

func requireSentences(c *checkpoint.Checkpoint) {
	c.Require("module_input_name", "sentence_embedding")
	c.Require("module_output_name", "sentence_embedding")
}

func (r *Pipeline) readDense(c *checkpoint.Checkpoint) {
	requireSentences(c)
	root, inputs, outputs := c.Root(""), r.Width, c.Size("out_features", 0)
	if c.Size("in_features", inputs) != inputs {
		c.Refuse("in_features", "the module before gives %d", inputs)
	}
	dense := nn.LoadLinear(root, "linear", outputs, inputs, checkpoint.Setting(c.Config, "bias", true))
	dense.Activation = TorchActivation(c.Config, "activation_function", kernels.Tanh)
	var shortcut nn.Linear
	residual := checkpoint.Setting(c.Config, "use_residual", false)
	if residual && inputs != outputs {
		shortcut = nn.LoadLinear(root, "residual", outputs, inputs, nn.NoBias)
	}
	r.Width, r.steps = outputs, append(r.steps, func(p *nn.Pass, x nn.Matrix) nn.Matrix {
		out := p.Project(x, &dense)
		if shortcut.Present() {
			p.AddLinear(out, x, shortcut)
		} else if residual {
			p.Add(out, x)
		}
		return out
	})
}

var torchActivations = map[string]kernels.Activation{
	"Identity": kernels.Identity, "Tanh": kernels.Tanh, "ReLU": kernels.ReLU, "GELU": kernels.GELU, "SiLU": kernels.SiLU, "Sigmoid": kernels.Sigmoid,
}

// TorchActivation returns the function that a setting names by its class in PyTorch.
func TorchActivation(c checkpoint.Config, key string, fallback kernels.Activation) kernels.Activation {
	if !c.Has(key) {
		return fallback
	}
	class := checkpoint.Setting(c, key, "")
	f, ok := torchActivations[strings.TrimPrefix(path.Ext(class), ".")]
	if !ok || !strings.HasPrefix(class, "torch.nn.") {
		c.Unsupported(key, "only torch.nn's %q are supported", slices.Sorted(maps.Keys(torchActivations)))
	}
	return f
}

// Normalize scales x to length 1.
func Normalize(p *nn.Pass, x nn.Matrix) nn.Matrix {
	p.Normalize(x)
	return x
}
