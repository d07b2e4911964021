package chat

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	minijinja "github.com/mitsuhiko/minijinja/minijinja-go/v2"
	"github.com/mitsuhiko/minijinja/minijinja-go/v2/syntax"
	"github.com/mitsuhiko/minijinja/minijinja-go/v2/value"
	"github.com/ncruces/go-strftime"
)

// maxSteps ends a template that would not end. Published ones take some hundreds for a message.
const maxSteps = 20_000_000

// generationTag marks the assistant's text for training, and writes nothing.
var generationTag = regexp.MustCompile(`(\{%-?\s*(?:end)?)generation(\s*-?%\})`)

// parse returns a template in the surroundings that transformers gives it.
func parse(source string) (*minijinja.Template, error) {
	env, steps := minijinja.NewEnvironment(), uint64(maxSteps)
	env.SetFuel(&steps)
	env.SetWhitespace(syntax.WhitespaceConfig{TrimBlocks: true, LstripBlocks: true})
	function := func(name string, f func(value.Value) (value.Value, error)) {
		env.AddFunction(name, func(_ *minijinja.State, args []value.Value, _ map[string]value.Value) (value.Value, error) {
			if len(args) != 1 {
				return value.Undefined(), fmt.Errorf("%s takes one argument", name)
			}
			return f(args[0])
		})
	}
	function("raise_exception", func(message value.Value) (value.Value, error) {
		return value.Undefined(), fmt.Errorf("the template refuses the messages: %s", message)
	})
	function("strftime_now", func(format value.Value) (value.Value, error) {
		return value.FromString(strftime.Format(format.String(), time.Now())), nil
	})
	function(asPython, func(v value.Value) (value.Value, error) { return value.FromObject(&python{v}), nil })
	source = generationTag.ReplaceAllString(strings.ReplaceAll(source, "\r\n", "\n"), "${1}with$2")
	return env.TemplateFromString(wrapReceivers(source))
}
