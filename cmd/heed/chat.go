package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/grammar"
)

var chatCommand = command{
	name:      "chat",
	arguments: "[MESSAGE...]",
	oneText:   true,
	summary:   "talk to an instruction-tuned model",
	help: `Answers the arguments as one message or, without any, each line of standard input in turn,
through the model's own chat template. Messages stay text: control tokens that they spell
out have no effect. It takes the likeliest token at each step, unless it is asked to sample.
A model's thinking goes to standard error.

  heed chat -model hf:HuggingFaceTB/SmolLM2-135M-Instruct What is the capital of France?`,
	define: func(flags *flag.FlagSet) action {
		c := conversation{flags: defineWritingFlags(defineModelFlags(flags), 1024)}
		system := flags.String("system", "", "begin with this `TEXT` as the system's message")
		flags.StringVar(&c.schema, "schema", "", "answer with JSON that fits the JSON Schema in this `FILE`")
		return func(std streams, args []string) error {
			if *system != "" {
				c.messages = []chat.Message{{Role: "system", Content: *system}}
			}
			return c.run(std, args)
		}
	},
}

type conversation struct {
	flags     *writingFlags
	messages  []chat.Message
	codec     codec
	template  *chat.Template
	limit     int // the model's positions
	scheduler *models.Scheduler
	schema    string // its file
	format    *grammar.Grammar
}

func (c *conversation) run(std streams, args []string) error {
	if err := c.start(std); err != nil {
		return err
	}
	if len(args) > 0 {
		message, err := readText(std, args)
		if err != nil {
			return err
		}
		return c.answer(std, message)
	}
	invite := func() {
		if isTerminal(std.in) {
			fmt.Fprint(std.err, "> ")
		}
	}
	invite()
	return rows.EachLine(std.in, maxInput, func(line string) error {
		if strings.TrimSpace(line) != "" {
			if err := c.answer(std, line); err != nil {
				return err
			}
		}
		invite()
		return nil
	})
}

func (c *conversation) start(std streams) (err error) {
	if err := c.flags.settle(); err != nil {
		return err
	}
	if c.schema != "" {
		if c.format, err = readSchema(c.schema); err != nil {
			return fmt.Errorf("-schema: %w", err)
		}
	}
	var model *models.Model
	if model, c.codec, err = c.flags.open(std, models.Generation); err != nil {
		return err
	}
	if c.template, err = chat.New(c.codec.tokenizer); err != nil {
		return fmt.Errorf("%w; heed generate continues a text", err)
	}
	c.flags.endAtBoundaries(c.codec)
	c.limit = model.MaxTokens()
	c.scheduler, err = c.flags.newScheduler(std, model)
	return err
}

func readSchema(name string) (*grammar.Grammar, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), grammar.MaxSchemaBytes+1))
	if err != nil {
		return nil, err
	}
	return grammar.Schema(text)
}

func (c *conversation) answer(std streams, message string) error {
	c.messages = append(c.messages, chat.Message{Role: "user", Content: message})
	prompt, err := c.template.Prompt(c.messages, chat.Options{MaxTokens: c.limit})
	if errors.Is(err, models.ErrTooLong) {
		return fmt.Errorf("the conversation does not fit the model's %d positions", c.limit)
	} else if err != nil {
		return err
	}
	expected, err := c.template.Expect(prompt, chat.ReplyOptions{Format: c.format})
	if err != nil {
		return err
	}
	reader, tokens := expected.NewReader(), c.scheduler.Generate(models.IDs(prompt), expected.Writing(c.flags.Writing), c.flags.options())
	thinking := false
	reply, err := (&tokenPrinter{out: std.out, codec: c.codec}).printReply(tokens, func(token models.Token) string {
		added := reader.Add(token)
		fmt.Fprint(std.err, added.Reasoning)
		if thinking = thinking || added.Reasoning != ""; thinking && (added.Content != "" || token.Ending != models.NotEnded) {
			fmt.Fprintln(std.err)
			thinking = false
		}
		return added.Content
	})
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, token := range reply {
		text.WriteString(token.Text)
	}
	if ending := reply[len(reply)-1].Ending; ending == models.EndMaxNew || ending == models.EndPositions {
		if c.format != nil {
			return fmt.Errorf("the reply was cut after %d tokens, so it does not fit the schema; raise -n, or bound the schema's lengths", len(reply))
		}
		fmt.Fprintf(std.err, "heed chat: the reply was cut after %d tokens\n", len(reply))
	}
	c.messages = append(c.messages, chat.Message{Role: "assistant", Content: text.String()})
	return nil
}
