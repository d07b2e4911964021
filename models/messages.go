package models

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/heed/heed/models/internal/jinja"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/prompt"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
)

// messageReader is for a recipe that gives its texts to the chat template: the prompt as the system's message,
// and a text as the user's, or a pair as a query and a document. A cut spares the template's ending.
func (m *Model) messageReader(p *nn.Pass, form *recipe.Messages, instruction string, limits tokenizer.Options) func(Input) (tokenizer.Encoding, error) {
	template, err := m.template()
	p.Check(err)
	render := func(in Input) ([]int, error) {
		var messages []map[string]any
		add := func(role, text string) {
			if messages = append(messages, map[string]any{"role": role, "content": text}); form.Structured {
				messages[len(messages)-1]["content"] = []map[string]string{{"type": "text", "text": text}}
			}
		}
		if instruction != "" {
			add("system", instruction)
		}
		if in.kind == twoTexts {
			add("query", in.first)
			add("document", in.second)
		} else {
			add("user", in.first)
		}
		variables := prompt.Variables(m.tokenizer.value, false)
		err := cmp.Or(setVariables(variables, form.Variables, jinja.Own), setVariables(variables, map[string]any{"messages": messages}, jinja.Foreign))
		text, errRender := template.Render(variables, time.Now())
		if err = cmp.Or(err, errRender); err != nil {
			return nil, fmt.Errorf("running the chat template: %w", err)
		}
		return prompt.Tokens(m.tokenizer.value, text, 0)
	}
	endings := map[inputKind][]int{}
	return func(in Input) (t tokenizer.Encoding, err error) {
		if in.kind == tokenIDs {
			return m.tokenize(in, limits)
		}
		if endings[in.kind] == nil {
			if endings[in.kind], err = templateEnding(render, in.kind); err != nil {
				return t, err
			}
		}
		var errFirst, errSecond error
		in.first, errFirst = m.opening(in.first, limits.MaxTokens)
		in.second, errSecond = m.opening(in.second, limits.MaxTokens)
		if t.IDs, err = render(in); cmp.Or(errFirst, errSecond, err) != nil || len(t.IDs) <= limits.MaxTokens {
			return t, cmp.Or(errFirst, errSecond, err)
		}
		if ending := endings[in.kind]; limits.Truncate && len(ending) < limits.MaxTokens {
			return tokenizer.Encoding{IDs: append(t.IDs[:limits.MaxTokens-len(ending)], ending...), Truncated: true}, nil
		}
		return t, tooLong(limits.MaxTokens)
	}
}

func (m *Model) template() (*jinja.Template, error) {
	t, err := m.Tokenizer()
	if err != nil {
		return nil, err
	}
	source, err := t.ChatTemplate()
	if err != nil {
		return nil, err
	}
	return jinja.Parse(source)
}

func setVariables(to *jinja.Dict, values map[string]any, origin func(string) jinja.Text) error {
	data, _ := json.Marshal(values) // they are strings, or came from JSON
	value, err := jinja.FromJSON(data, origin)
	if dict, ok := value.(*jinja.Dict); ok {
		to.Update(dict, nil)
	}
	return err
}

// opening returns a start of the text that is well over the limit if the whole is, so that the template's work is bounded.
func (m *Model) opening(text string, limit int) (string, error) {
	if len(text) <= limit && utf8.ValidString(text) {
		return text, nil
	}
	t, err := m.tokenize(Text(text), tokenizer.Options{MaxTokens: 2 * limit, Truncate: true, Bare: true, Literal: true, Offsets: true})
	if t.Truncated {
		text = text[:t.Offsets[len(t.IDs)-1].End]
	}
	return text, err
}

// templateEnding returns the tokens after the last text, which do not depend on it.
func templateEnding(render func(Input) ([]int, error), kind inputKind) ([]int, error) {
	var ids [3][]int
	for i, in := range []Input{{kind, "0", "0", nil}, {kind, "z", "0", nil}, {kind, "z", "z", nil}} {
		var err error
		if ids[i], err = render(in); err != nil {
			return nil, err
		}
	}
	if slices.Equal(ids[0], ids[1]) || kind == twoTexts && slices.Equal(ids[1], ids[2]) {
		return nil, fmt.Errorf("%w: the chat template leaves out a text; a pair needs one that knows the roles query and document", errors.ErrUnsupported)
	}
	a, b, n := ids[0], ids[2], 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return a[len(a)-n:], nil
}
