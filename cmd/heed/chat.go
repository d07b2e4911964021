package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
)

var chatCommand = command{
	name:      "chat",
	arguments: "[MESSAGE...]",
	oneText:   true,
	summary:   "talk to an instruction-tuned model",
	help: `Answers the arguments as one message or, without any, each line of standard input in turn,
through the model's own chat template. Messages stay text: control tokens that they spell
out have no effect. It takes the likeliest token at each step, unless it is asked to sample.

  heed chat -model hf:HuggingFaceTB/SmolLM2-135M-Instruct What is the capital of France?`,
	define: func(flags *flag.FlagSet) action {
		c := conversation{flags: defineWritingFlags(defineModelFlags(flags), 1024)}
		system := flags.String("system", "", "begin with this `TEXT` as the system's message")
		return func(std streams, args []string) error {
			if *system != "" {
				c.messages = []chat.Message{{Role: "system", Content: *system}}
			}
			return c.run(std, args)
		}
	},
}

type conversation struct {
	flags    *writingFlags
	messages []chat.Message
	codec    codec
	template *chat.Template
	limit    int // the model's positions
	cache    *models.Cache
	stream   *models.Stream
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
	var model *models.Model
	if model, c.codec, err = c.flags.open(std, models.Generation); err != nil {
		return err
	}
	if c.template, err = chat.New(c.codec.tokenizer); err != nil {
		return fmt.Errorf("%w; heed generate continues a text", err)
	}
	c.flags.endAtBoundaries(c.codec)
	c.limit = model.MaxTokens()
	c.cache, err = model.NewCache(*c.flags.cache)
	return err
}

func (c *conversation) answer(std streams, message string) error {
	c.messages = append(c.messages, chat.Message{Role: "user", Content: message})
	prompt, err := c.template.Prompt(c.messages, chat.Options{MaxTokens: c.limit})
	if errors.Is(err, models.ErrTooLong) {
		return fmt.Errorf("the conversation does not fit the model's %d positions", c.limit)
	} else if err != nil {
		return err
	}
	if err := c.become(prompt); err != nil {
		return err
	}
	reply, err := (&tokenPrinter{out: std.out, codec: c.codec}).printReply(c.cache, c.stream, c.flags.options())
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, token := range reply {
		text.WriteString(token.Text)
	}
	if ending := reply[len(reply)-1].Ending; ending == models.EndMaxNew || ending == models.EndPositions {
		fmt.Fprintf(std.err, "heed chat: the reply was cut after %d tokens\n", len(reply))
	}
	c.messages = append(c.messages, chat.Message{Role: "assistant", Content: text.String()})
	return nil
}

// become makes the stream's text the prompt. What both begin with is not read again.
func (c *conversation) become(prompt []int) (err error) {
	old, same := c.stream.IDs(), 0
	for same < min(len(old), len(prompt)) && old[same] == prompt[same] {
		same++
	}
	if same == 0 {
		c.stream.Close()
		c.stream, err = c.cache.NewStream(models.IDs(prompt), c.flags.Writing, c.flags.options())
		return err
	}
	if err := c.stream.Truncate(same); err != nil {
		return err
	}
	return c.stream.Append(models.IDs(prompt[same:]), c.flags.options())
}
