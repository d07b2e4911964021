package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// maxSteps bounds the steps in one part of a pipeline, and how deep they nest.
const maxSteps = 64

// A step is a normalizer, pre-tokenizer, post-processor or decoder of
// tokenizer.json. It has the fields of all types.
type step struct {
	Type    string
	Pattern struct{ String, Regex *string }
	Content string

	CleanText    *bool  `json:"clean_text"`
	SpaceChinese *bool  `json:"handle_chinese_chars"`
	StripAccents *bool  `json:"strip_accents"`
	LowerCase    *bool  `json:"lowercase"`
	StripLeft    bool   `json:"strip_left"`
	StripRight   bool   `json:"strip_right"`
	CharsMap     []byte `json:"precompiled_charsmap"`
	Prepend      string

	Behavior         behavior
	Invert           bool
	Delimiter        string
	Replacement      string
	Split            *bool
	IndividualDigits bool       `json:"individual_digits"`
	PrependScheme    prefixRule `json:"prepend_scheme"`
	AddPrefixSpace   *bool      `json:"add_prefix_space"`
	UseRegex         *bool      `json:"use_regex"`
	TrimOffsets      *bool      `json:"trim_offsets"`

	CLS, Sep      [2]any
	Single, Pair  []templateItem
	SpecialTokens map[string]struct{ IDs []int } `json:"special_tokens"`

	Prefix      *string
	Cleanup     *bool
	Start, Stop int
}

// A part of tokenizer.json is null, a step, or a Sequence of them.
type part struct {
	key, listKey string
	fields       map[string]string // of each type that is implemented
}

const (
	byteLevelFields = "add_prefix_space trim_offsets use_regex"
	metaspaceFields = "replacement str_rep split prepend_scheme add_prefix_space"
)

var (
	normalizerPart = part{"normalizer", "normalizers", map[string]string{
		"NFC": "", "NFD": "", "NFKC": "", "NFKD": "", "Lowercase": "", "StripAccents": "",
		"BertNormalizer": "clean_text handle_chinese_chars strip_accents lowercase",
		"Strip":          "strip_left strip_right", "Prepend": "prepend", "Replace": "pattern content",
		"Precompiled": "precompiled_charsmap",
	}}
	preTokenizerPart = part{"pre_tokenizer", "pretokenizers", map[string]string{
		"BertPreTokenizer": "", "Whitespace": "", "WhitespaceSplit": "", "CharDelimiterSplit": "delimiter",
		"Punctuation": "behavior", "Digits": "individual_digits", "Split": "pattern behavior invert",
		"Metaspace": metaspaceFields, "ByteLevel": byteLevelFields,
	}}
	postProcessorPart = part{"post_processor", "processors", map[string]string{
		"BertProcessing": "cls sep", "RobertaProcessing": "cls sep add_prefix_space trim_offsets",
		"TemplateProcessing": "single pair special_tokens", "ByteLevel": byteLevelFields,
	}}
	decoderPart = part{"decoder", "decoders", map[string]string{
		"ByteFallback": "", "Fuse": "", "WordPiece": "prefix cleanup", "Replace": "pattern content",
		"Strip": "content start stop", "Metaspace": metaspaceFields, "ByteLevel": byteLevelFields,
	}}
)

// read hands the part's steps to add. It refuses the types and fields that it does not list.
func (p part) read(file map[string]gjson.Result, add func(step) error) error {
	todo := []gjson.Result{file[p.key]}
	for count := 0; len(todo) > 0 && file[p.key].Type != gjson.Null; count++ {
		value := todo[0]
		todo = todo[1:]
		kind := value.Get("type").Str
		if count > maxSteps {
			return fmt.Errorf("the %s has over %d steps", p.key, maxSteps)
		} else if kind == "Sequence" && value.Get(p.listKey).IsArray() {
			todo = append(value.Get(p.listKey).Array(), todo...)
			continue
		}
		fields, ok := p.fields[kind]
		if !ok {
			return unsupported("%s %.40q", p.key, kind)
		}
		var s step
		err := cmp.Or(checkFields(value.Map(), "type "+fields), json.Unmarshal([]byte(value.Raw), &s))
		if err == nil {
			err = add(s)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", p.key, kind, err)
		}
	}
	return nil
}

// checkFields refuses a field that is not among the words of known.
func checkFields(object map[string]gjson.Result, known string) error {
	var foreign []string
	for key := range object {
		if !slices.Contains(strings.Fields(known), key) {
			foreign = append(foreign, key)
		}
	}
	if foreign != nil {
		return unsupported("the setting %.40q", slices.Min(foreign))
	}
	return nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func (d *definition) addNormalizer(s step) error {
	var r rewrite
	switch s.Type {
	case "BertNormalizer":
		lower := or(s.LowerCase, true)
		r = eachCharacter(bertNormalizer{or(s.CleanText, true), or(s.SpaceChinese, true), or(s.StripAccents, lower), lower}.apply)
	case "Lowercase":
		r = eachCharacter(func(r rune) string { return lowerCase(string(r)) })
	case "StripAccents":
		r = eachCharacter(withoutMark)
	case "Strip":
		r = stripSpace(s.StripLeft, s.StripRight)
	case "Prepend":
		r = prepend(s.Prepend)
	case "Replace":
		matches, err := s.pattern()
		if err != nil {
			return err
		}
		r = replaceAll(matches, s.Content)
	case "Precompiled":
		if len(s.CharsMap) == 0 {
			return nil
		}
		m, err := newCharsMap(s.CharsMap)
		if err != nil {
			return err
		}
		r, d.charsMap = m.byGrapheme, cmp.Or(d.charsMap, m)
	default:
		r = normalForm(normalForms[s.Type])
	}
	d.normalizers = append(d.normalizers, r)
	return nil
}

func (d *definition) addPreTokenizer(s step) error {
	if d.model.byteLevel {
		return unsupported("a step after ByteLevel")
	}
	s.Behavior = cmp.Or(s.Behavior, isolated)
	if !slices.Contains([]behavior{removed, isolated, contiguous, mergedWithPrevious, mergedWithNext}, s.Behavior) {
		return unsupported("behavior %.40q", s.Behavior)
	}
	var next stage
	switch s.Type {
	case "ByteLevel":
		d.addByteLevel(or(s.AddPrefixSpace, true), or(s.UseRegex, true))
		return nil
	case "Metaspace":
		rule, err := s.prefixRule()
		d.preTokenizers = append(d.preTokenizers, metaspace(s.Replacement, rule, or(s.Split, true))...)
		return err
	case "Split":
		matches, err := s.pattern()
		if err != nil {
			return err
		}
		next = split(matches, s.Behavior, s.Invert)
	case "BertPreTokenizer":
		next = splitAtSpace(punctuation)
	case "WhitespaceSplit":
		next = splitAtSpace(0)
	case "Whitespace":
		next = split(wordsAndSymbols, removed, true)
	case "CharDelimiterSplit":
		next = split(literally(s.Delimiter), removed, false)
	case "Punctuation":
		next = split(punctuation.each, s.Behavior, false)
	case "Digits":
		next = splitDigits(s.IndividualDigits)
	}
	d.preTokenizers = append(d.preTokenizers, next)
	return nil
}

func (s step) pattern() (pattern, error) {
	switch {
	case s.Pattern.Regex != nil:
		return regularExpression(*s.Pattern.Regex)
	case or(s.Pattern.String, "") != "":
		return literally(*s.Pattern.String), nil
	}
	return nil, unsupported("an empty pattern")
}

// prefixRule checks a Metaspace step, and returns its rule.
func (s step) prefixRule() (prefixRule, error) {
	switch rule := cmp.Or(s.PrependScheme, prefixAlways); {
	case utf8.RuneCountInString(s.Replacement) != 1:
		return "", fmt.Errorf("the replacement %.40q is not one character", s.Replacement)
	case !or(s.AddPrefixSpace, true):
		return prefixNever, nil
	case rule != prefixAlways && rule != prefixFirst && rule != prefixNever:
		return "", unsupported("prepend_scheme %.40q", rule)
	default:
		return rule, nil
	}
}
