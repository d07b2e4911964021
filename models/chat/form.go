package chat

import (
	"regexp"
	"strings"

	"github.com/heed/heed/models/grammar"
)

// A form is how a family of models writes calls.
type form struct {
	signs []string // that its templates contain
	// The calls are before, then each as call with between in between, then after. NAME, ARGS and IDENT stand for what varies.
	before, call, between, after string
	single                       bool

	opens  []string // begin the calls; without any, a reply that begins with a brace may be one
	filler []string // may lie around them
	read   func(text string, tools []Tool) (call ToolCall, rest string, ok bool)
	// notation is nil for arguments in JSON. It is given the grammar of any text with markers.
	notation func(marked func(string) *grammar.Grammar) grammar.Notation

	thought, answer string   // follows thinking; precedes an answer
	dropped         []string // markers around an answer
}

const gemmaQuote = `<|"|>`

var bareForm = form{
	signs: []string{"ipython", `"parameters"`}, call: `{"name": "NAME", "parameters": ARGS}`, single: true,
	filler: []string{";", ","}, read: readObject, dropped: []string{"<|python_tag|>"},
}

// forms are tried in order.
var forms = []form{
	{ // gpt-oss
		signs: []string{"<|channel|>", "<|message|>"}, call: "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>ARGS", single: true,
		opens:   []string{" to=functions.", "<|channel|>commentary to=", "<|channel|>analysis to="},
		filler:  []string{"<|call|>", "<|end|>", "<|start|>assistant"},
		read:    readAfter(`(?:<\|channel\|>\w+ )?to=functions\.([\w.-]+)(?s:.{0,80}?)<\|message\|>`),
		thought: "<|start|>assistant", answer: "<|channel|>final<|message|>",
		dropped: []string{"<|start|>assistant", "<|end|>", "<|channel|>final<|message|>", "<|channel|>commentary<|message|>",
			"<|channel|>final <|constrain|>json<|message|>", "<|channel|>final <|constrain|>JSON<|message|>"},
	},
	{ // Gemma 4
		signs: []string{"<|tool_call>"}, call: "<|tool_call>call:NAME{ARGS}<tool_call|>",
		opens: []string{"<|tool_call>"}, filler: []string{"<|tool_call>", "<tool_call|>", gemmaQuote}, read: readLiterals(`call:([\w.-]+)\{`, "}"),
		notation: func(marked func(string) *grammar.Grammar) grammar.Notation {
			key := func(name string) *grammar.Grammar { return grammar.Literal(name + ":") }
			return grammar.Notation{Key: key, After: marked(""), Comma: marked(","), Quote: marked(gemmaQuote), End: gemmaQuote, Nested: true}
		},
	},
	{ // Qwen3-Coder and Qwen3.5
		signs: []string{"<function="}, call: "<tool_call>\n<function=NAME>\nARGS</function>\n</tool_call>", between: "\n",
		opens: []string{"<tool_call>", "<function="}, filler: []string{"<tool_call>", "</tool_call>"}, read: readTags,
		notation: func(marked func(string) *grammar.Grammar) grammar.Notation {
			key := func(name string) *grammar.Grammar { return grammar.Literal("<parameter=" + name + ">\n") }
			return grammar.Notation{Key: key, After: marked("\n</parameter>\n"), Comma: marked(""), Quote: marked(""), End: "</parameter>"}
		},
	},
	{ // Hermes, Qwen and SmolLM3
		signs: []string{"<tool_call>"}, call: "<tool_call>\n" + `{"name": "NAME", "arguments": ARGS}` + "\n</tool_call>", between: "\n",
		opens: []string{"<tool_call>"}, filler: []string{"<tool_call>", "</tool_call>"}, read: readObject,
	},
	{ // Command R7B
		signs: []string{"<|START_ACTION|>"}, before: "<|START_ACTION|>[\n", between: ",\n", after: "\n]<|END_ACTION|>",
		call:  `    {"tool_call_id": "IDENT", "tool_name": "NAME", "parameters": ARGS}`,
		opens: []string{"<|START_ACTION|>"}, filler: []string{"<|START_ACTION|>", "<|END_ACTION|>", "[", ",", "]"}, read: readObject,
		answer: "<|START_RESPONSE|>", dropped: []string{"<|START_RESPONSE|>", "<|END_RESPONSE|>"},
	},
	mistralForm("[CALL_ID]", "[TOOL_CALLS]NAME[CALL_ID]IDENT[ARGS]ARGS"),
	mistralForm("[ARGS]", "[TOOL_CALLS]NAME[ARGS]ARGS"),
	listForm("[TOOL_CALLS]"),  // Mistral Nemo
	listForm("<|tool_call|>"), // Granite
	{ // DeepSeek
		signs: []string{"<｜tool▁calls▁begin｜>"}, before: "<｜tool▁calls▁begin｜>", between: "\n", after: "<｜tool▁calls▁end｜>",
		call:  "<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\nARGS\n```<｜tool▁call▁end｜>",
		opens: []string{"<｜tool▁calls▁begin｜>"}, filler: []string{"<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>", "```", "<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>"},
		read: readAfter("function<｜tool▁sep｜>([\\w.-]+)\\s*```(?:json)?"),
	},
	{ // LFM2
		signs: []string{"List of tools: "}, before: "<|tool_call_start|>[", call: "NAME(ARGS)", between: ", ", after: "]<|tool_call_end|>",
		opens: []string{"<|tool_call_start|>"}, filler: []string{"<|tool_call_start|>", "<|tool_call_end|>", "[", ",", "]"}, read: readLiterals(`([\w.-]+)\(`, ")"),
		notation: func(marked func(string) *grammar.Grammar) grammar.Notation {
			return grammar.Notation{Key: func(name string) *grammar.Grammar { return grammar.Literal(name + "=") }, After: marked(""), Comma: marked(", ")}
		},
	},
	bareForm, // Llama 3
}

func mistralForm(sign, call string) form {
	opens := []string{"[TOOL_CALLS]"}
	return form{signs: []string{sign}, call: call, opens: opens, filler: opens, read: readAfter(`([\w.-]+)(?:\[CALL_ID\]\w*)?\[ARGS\]`)}
}

func listForm(open string) form {
	return form{
		signs: []string{open}, before: open + "[", call: `{"name": "NAME", "arguments": ARGS}`, between: ", ", after: "]",
		opens: []string{open}, filler: []string{open, "[", ",", "]"}, read: readObject,
	}
}

// formOf returns a template's form, or else the bare one and false.
func formOf(source string) (form, bool) {
	for _, f := range forms {
		if strings.Contains(source, f.signs[0]) && strings.Contains(source, f.signs[len(f.signs)-1]) {
			return f, true
		}
	}
	return bareForm, false
}

// thinking is the markers around a model's thoughts.
type thinking struct{ sign, open, close string }

var thinkings = []thinking{
	{"<|channel|>analysis", "<|channel|>analysis<|message|>", "<|end|>"},
	{"<channel|>", "<|channel>thought", "<channel|>"},
	{"<|START_THINKING|>", "<|START_THINKING|>", "<|END_THINKING|>"},
	{"think>", "<think>", "</think>"},
	{"[THINK]", "[THINK]", "[/THINK]"},
}

// markerPattern finds what may be a special token, and the places in a form's call that vary.
var markerPattern = regexp.MustCompile(`</?[^<>\s=]+>|\[/?[A-Z_]+\]|NAME|ARGS|IDENT`)
