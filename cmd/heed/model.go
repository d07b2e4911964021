package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
)

// modelFlags are the flags of every command that runs a model.
type modelFlags struct {
	set     *flag.FlagSet
	name    string
	threads int
	format  kernels.Format
	ids     bool
	literal bool
	cut     bool
	rows    rows.Options

	inputs, cutInputs, cutTo int // what the model has told of the inputs
}

const modelUsage = "read the `MODEL`: a Hugging Face folder or adapter, a .gguf file, or hf:OWNER/NAME to download one (required)"

const quantizeUsage = "quantise float weights to `FORMAT` as they are read: bf16, int8, q8_0 or q4_0"

func defineModelFlags(flags *flag.FlagSet) *modelFlags {
	m := &modelFlags{set: flags}
	flags.StringVar(&m.name, "model", "", modelUsage)
	flags.IntVar(&m.threads, "threads", 0, "use up to `N` threads; 0 means all")
	flags.Func("quantize", quantizeUsage, m.setFormat)
	return m
}

func (m *modelFlags) setFormat(name string) error {
	for _, m.format = range []kernels.Format{kernels.BF16, kernels.INT8, kernels.Q8_0, kernels.Q4_0} {
		if strings.EqualFold(name, m.format.String()) {
			return nil
		}
	}
	return errors.New("it must be bf16, int8, q8_0 or q4_0")
}

// withIDs is for the commands that can do without a tokenizer.
func (m *modelFlags) withIDs() *modelFlags {
	m.set.BoolVar(&m.ids, "ids", false, "use token ids, such as 0 31414 2, in place of text and the tokenizer")
	return m
}

const literalUsage = "keep special tokens that a text spells out, such as [SEP], as plain text"

// withTextOptions is for the commands that read rows of texts, and can cut a long one.
func (m *modelFlags) withTextOptions(cut bool, usage string) *modelFlags {
	defineRowFlags(m.set, &m.rows)
	m.set.BoolVar(&m.cut, "truncate", cut, usage)
	m.set.BoolVar(&m.literal, "literal", false, literalUsage)
	return m
}

const truncateUsage = "cut a text that is too long for the model; with -truncate=false it is an error"

func (m *modelFlags) isSet(name string) (set bool) {
	m.set.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}

func (m *modelFlags) options() models.Options {
	return models.Options{Truncate: m.cut, Literal: m.literal, Threads: m.threads, OnRead: m.count}
}

func (m *modelFlags) count(_ int, read models.Extent) {
	if m.inputs++; read.Cut {
		m.cutInputs, m.cutTo = m.cutInputs+1, read.Tokens
	}
}

// finish writes the rest of the results, and then says if any are of a text that was cut.
func (m *modelFlags) finish(std streams, out *bufio.Writer) error {
	err := out.Flush()
	if err == nil && m.cutInputs > 0 {
		fmt.Fprintf(std.err, "heed %s: cut %d of %d texts to the model's limit of %d tokens\n", m.set.Name(), m.cutInputs, m.inputs, m.cutTo)
	}
	return err
}

// check comes before anything is read.
func (m *modelFlags) check() error {
	if m.name == "" {
		return usagef("-model MODEL is required")
	}
	return checkThreads(m.threads)
}

func checkThreads(threads int) error {
	if threads < 0 {
		return usagef("-threads is %d, but must be 0 (for all) or more", threads)
	}
	return nil
}

func (m *modelFlags) loadOptions(std streams) models.LoadOptions {
	opts := models.LoadOptions{Quantize: m.format}
	if isTerminal(std.err) && !barsDisabled() {
		opts.Progress = (&downloadBar{out: std.err}).show
	}
	return opts
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// taskCommands names the command for each task.
var taskCommands = [...]string{
	models.Embedding: "embed", models.Classification: "classify", models.Ranking: "rerank", models.Tagging: "tag",
	models.MaskFilling: "fill-mask", models.Generation: "generate", models.Scoring: "score", models.Transcription: "transcribe",
	models.Answering: "answer",
}

// load returns a model that can do the task.
func (m *modelFlags) load(std streams, task models.Task) (*models.Model, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	model, err := models.Load(m.name, m.loadOptions(std))
	if err != nil {
		return nil, err
	}
	if err = model.Can(task); err == nil {
		return model, nil
	}
	var others []string
	for other, name := range taskCommands {
		if model.Can(models.Task(other)) == nil {
			others = append(others, "heed "+name)
		}
	}
	if others != nil {
		err = fmt.Errorf("%w; it is for %s", err, strings.Join(others, " and "))
	}
	return nil, err
}

// codecOf returns how the command's input becomes tokens.
func (m *modelFlags) codecOf(model *models.Model) (codec, error) {
	if m.ids {
		return codec{}, nil
	}
	t, err := model.Tokenizer()
	if m.set.Lookup("ids") != nil && (errors.Is(err, tokenizer.ErrNotFound) || errors.Is(err, tokenizer.ErrUnsupported)) {
		err = fmt.Errorf("%w; with -ids the model runs on token ids", err)
	}
	return codec{t}, err
}

// open is load and codecOf.
func (m *modelFlags) open(std streams, task models.Task) (*models.Model, codec, error) {
	model, err := m.load(std, task)
	if err != nil {
		return nil, codec{}, err
	}
	c, err := m.codecOf(model)
	return model, c, err
}
