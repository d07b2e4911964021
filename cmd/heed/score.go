package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/transformerxl"
)

var scoreCommand = command{
	name:      "score",
	arguments: "[TEXT...]",
	oneText:   true,
	summary:   "measure how likely a text is to a language model",
	help: `Prints the number of tokens scored, the natural logarithm of their joint probability, and
the perplexity. The first token is taken as given. The text is the arguments or, without
any, standard input, from which Transformer-XL takes any number of ids in constant memory.

  heed score -model hf:openai-community/gpt2 Lily went to the park.
  heed score -model wt103 -ids -memory 1600 < ids.txt`,
	define: func(flags *flag.FlagSet) action {
		s := scoring{flags: defineModelFlags(flags).withIDs(), cache: defineCacheFlag(flags)}
		flags.BoolVar(&s.each, "each", false, "first print a line for each token: its id, its log-probability and any text")
		flags.BoolVar(&s.flags.literal, "literal", false, literalUsage)
		flags.StringVar(&s.source, "source", "", "score the text as T5's, BART's or Marian's answer to this `TEXT`")
		flags.IntVar(&s.chunk, "chunk", 0, "give a decoder `N` tokens at a time, which changes no result; 0 means many")
		flags.IntVar(&s.lengths.SegmentLength, "segment", 0, "give Transformer-XL `N` tokens at a time; 0 means its tgt_len")
		flags.IntVar(&s.lengths.MemoryLength, "memory", 0, "let Transformer-XL remember `N` tokens; 0 means its mem_len")
		return s.run
	},
}

type scoring struct {
	flags   *modelFlags
	cache   *models.CacheOptions
	chunk   int
	lengths transformerxl.StreamConfig
	each    bool
	source  string
}

func (s *scoring) run(std streams, args []string) error {
	if s.chunk < 0 {
		return usagef("-chunk is %d, but must be 0 (for many) or more", s.chunk)
	}
	model, err := s.flags.load(std, models.Scoring)
	if err != nil {
		return err
	}
	stream, err := s.streamOf(model)
	if err != nil {
		return err
	}
	codec, err := s.flags.codecOf(model)
	if err != nil {
		return err
	}
	opts := models.ScoreOptions{Chunk: s.chunk, Cache: *s.cache, Options: s.flags.options()}
	if model.Translates() != s.flags.isSet("source") {
		return usagef("a model that translates needs -source, and other models take none")
	}
	if model.Translates() {
		source, err := codec.input(s.source)
		if err != nil {
			return fmt.Errorf("-source: %w", err)
		}
		opts.Source = &source
	}
	out, tokens, total := bufio.NewWriter(std.out), int64(0), 0.0
	quote := codec.quoteInTurn()
	add := func(ids []int, scores []float32, err error) error {
		for i, score := range scores {
			if tokens, total = tokens+1, total+float64(score); s.each {
				fmt.Fprintf(out, "%d\t%.4f%s\n", ids[i], score, quote(ids[i]))
			}
		}
		return errors.Join(err, out.Flush())
	}
	if stream != nil {
		err = s.scoreStream(std, args, codec, stream, add)
	} else if input, unread := codec.whole(std, args); unread != nil {
		return unread
	} else {
		err = add(model.Score(input, opts))
	}
	if err != nil {
		return err
	}
	if tokens < 2 {
		return fmt.Errorf("the text has %d tokens, but a score needs 2 or more", tokens)
	}
	fmt.Fprintf(out, "tokens\t%d\nlog-probability\t%.4f\nperplexity\t%.4f\n", tokens-1, total, math.Exp(-total/float64(tokens-1)))
	return out.Flush()
}

// streamOf returns a stream if the model is a Transformer-XL, and checks the flags that depend on that.
func (s *scoring) streamOf(model *models.Model) (*transformerxl.Stream, error) {
	switch xl := model.TransformerXL(); {
	case xl == nil && s.lengths != transformerxl.StreamConfig{}:
		return nil, usagef("-segment and -memory are only for Transformer-XL")
	case xl == nil:
		return nil, nil
	case s.chunk != 0 || *s.cache != models.CacheOptions{}:
		return nil, usagef("-chunk and -cache are not for Transformer-XL, which has -segment and -memory")
	}
	stream, err := model.TransformerXL().NewStream(s.lengths)
	if err != nil {
		return nil, usageError{err}
	}
	return stream, nil
}

func (s *scoring) scoreStream(std streams, args []string, codec codec, stream *transformerxl.Stream, add func([]int, []float32, error) error) error {
	score := func(ids []int) error {
		scores, err := stream.Score(ids, transformerxl.Options{Threads: s.flags.threads})
		if err != nil && stream.Len() > 0 {
			err = fmt.Errorf("counting from token %d: %w", stream.Len(), err)
		}
		return add(ids, scores, err)
	}
	if s.flags.ids && len(args) == 0 {
		return streamIDs(std.in, stream.Config().SegmentLength, score)
	}
	text, err := readText(std, args)
	if err != nil {
		return err
	}
	ids, err := codec.ids(text, s.flags.literal)
	if err != nil {
		return err
	}
	return score(ids)
}

// quoteInTurn returns a function that gives a further cell for each token of one text, if there is a
// tokenizer. Unlike a token decoded alone, it has the space that Llama's words begin with.
func (c codec) quoteInTurn() func(id int) string {
	if c.tokenizer == nil {
		return func(int) string { return "" }
	}
	text := c.tokenizer.NewStream(tokenizer.DecodeOptions{KeepSpecial: true})
	return func(id int) string {
		piece, _ := text.Next(id) // the tokenizer gave the id
		return "\t" + strconv.Quote(piece)
	}
}

// streamIDs passes a list of ids to use in parts, each but the last a multiple of segment.
func streamIDs(in io.Reader, segment int, use func(ids []int) error) error {
	var pending []int
	blocks := bufio.NewScanner(rows.Decode(in))
	blocks.Split(wholeIDs)
	for blocks.Scan() {
		text, unread := rows.ReadText(bytes.NewReader(blocks.Bytes()), maxInput)
		ids, err := rows.IDs(text)
		if err = cmp.Or(unread, err); err == nil {
			pending = append(pending, ids...)
			ready := len(pending) / segment * segment
			err, pending = use(pending[:ready]), pending[ready:]
		}
		if err != nil {
			return err
		}
	}
	if err := blocks.Err(); err != nil {
		return fmt.Errorf("reading token ids: %w", err)
	}
	return use(pending)
}

// wholeIDs is a [bufio.SplitFunc] that takes all it can without cutting a number in two.
func wholeIDs(data []byte, atEOF bool) (advance int, block []byte, err error) {
	if !atEOF {
		data = data[:bytes.LastIndexAny(data, ", \t\r\n")+1]
	}
	if len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}
