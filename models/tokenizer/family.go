package tokenizer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A family is a tokenizer class of transformers. Most take only the vocabulary
// from the files, and build the pipeline from their own settings.
type family struct {
	model     string
	byteLevel bool
	roles     roles
	typed     bool
	// pipeline sets the normalizers, pre-tokenizers, model and decoder.
	pipeline func(*definition, *config)
	// enclose sets the frame. If it is nil, tokenizer.json does.
	enclose func(*definition, *config) error
}

// roles holds the tokens that have each role unless a config says otherwise.
type roles map[Role]string

var (
	bertRoles    = roles{Unknown: "[UNK]", Sep: "[SEP]", Pad: "[PAD]", CLS: "[CLS]", Mask: "[MASK]"}
	debertaRoles = roles{BOS: "[CLS]", EOS: "[SEP]", Unknown: "[UNK]", Sep: "[SEP]", Pad: "[PAD]", CLS: "[CLS]", Mask: "[MASK]"}
	robertaRoles = roles{BOS: "<s>", EOS: "</s>", Unknown: "<unk>", Sep: "</s>", Pad: "<pad>", CLS: "<s>", Mask: "<mask>"}
	mpnetRoles   = roles{BOS: "<s>", EOS: "</s>", Unknown: "[UNK]", Sep: "</s>", Pad: "<pad>", CLS: "<s>", Mask: "<mask>"}
	gpt2Roles    = roles{BOS: endOfText, EOS: endOfText, Unknown: endOfText}
	qwenRoles    = roles{EOS: endOfText, Unknown: endOfText, Pad: endOfText}
	llamaRoles   = roles{BOS: "<s>", EOS: "</s>", Unknown: "<unk>"}
	gemmaRoles   = roles{BOS: "<bos>", EOS: "<eos>", Unknown: "<unk>", Pad: "<pad>", Mask: "<mask>"}
	cohereRoles  = roles{
		BOS: "<BOS_TOKEN>", EOS: "<|END_OF_TURN_TOKEN|>", Unknown: "<UNK>",
		Sep: "<SEP>", Pad: "<PAD>", CLS: "<CLS>", Mask: "<MASK_TOKEN>",
	}
)

const endOfText = "<|endoftext|>"

var (
	asWritten  = &family{pipeline: func(*definition, *config) {}}
	bert       = &family{model: kindWordPiece, roles: bertRoles, typed: true, pipeline: bertPipeline, enclose: bertFrame}
	distilBERT = &family{model: kindWordPiece, roles: bertRoles, pipeline: bertPipeline, enclose: bertFrame}
	mpnet      = &family{model: kindWordPiece, roles: mpnetRoles, pipeline: bertPipeline, enclose: mpnetFrame}
	xlmRoberta = &family{model: kindUnigram, roles: robertaRoles, pipeline: xlmRobertaPipeline, enclose: xlmRobertaFrame}
	deBERTa    = &family{model: kindUnigram, roles: debertaRoles, typed: true, pipeline: debertaPipeline, enclose: bertFrame}
	t5         = &family{model: kindUnigram, roles: roles{EOS: "</s>", Unknown: "<unk>", Pad: "<pad>"}, pipeline: t5Pipeline}
	roberta    = &family{model: kindBPE, byteLevel: true, roles: robertaRoles, pipeline: gpt2Pipeline, enclose: robertaFrame}
	gpt2       = &family{model: kindBPE, byteLevel: true, roles: gpt2Roles, pipeline: gpt2Pipeline}
	qwen2      = &family{model: kindBPE, byteLevel: true, roles: qwenRoles, pipeline: qwenPipeline(llamaWords(oneDigit))}
	qwen35     = &family{model: kindBPE, byteLevel: true, roles: qwenRoles, pipeline: qwenPipeline(markedWords)}
	cohere     = &family{model: kindBPE, byteLevel: true, roles: cohereRoles, pipeline: coherePipeline}
	llama      = &family{model: kindBPE, roles: llamaRoles, pipeline: llamaPipeline}
	gemma      = &family{model: kindBPE, roles: gemmaRoles, pipeline: gemmaPipeline}
)

var familiesByClass = map[string]*family{
	"BertTokenizer": bert, "ElectraTokenizer": bert, "PoNetTokenizer": bert, "DistilBertTokenizer": distilBERT,
	"MPNetTokenizer": mpnet, "XLMRobertaTokenizer": xlmRoberta, "RobertaTokenizer": roberta, "BartTokenizer": roberta,
	"GPT2Tokenizer": gpt2, "Qwen2Tokenizer": qwen2, "CohereTokenizer": cohere, "LlamaTokenizer": llama, "GemmaTokenizer": gemma,
	"T5Tokenizer": t5, "Qwen3_5Tokenizer": qwen35, "CamembertTokenizer": xlmRoberta, "DebertaV2Tokenizer": deBERTa,
}

var familiesByModelType = map[string]*family{
	"bert": bert, "electra": bert, "ponet": bert, "distilbert": bert, "mpnet": mpnet, "xlm-roberta": xlmRoberta,
	"camembert": xlmRoberta, "deberta-v2": deBERTa, "nomic_bert": bert,
	"roberta": roberta, "bart": roberta, "t5": t5, "gpt2": gpt2, "qwen3": qwen2, "qwen2_moe": qwen2, "qwen3_moe": qwen2,
	"cohere": cohere, "cohere2": cohere, "gemma": gemma, "gemma2": gemma, "gemma3": gemma, "gemma3_text": gemma, "qwen3_5_text": qwen35,
}

// For these models, transformers distrusts the class that the files declare.
var familiesOverruling = map[string]*family{
	"qwen2": qwen2, "modernbert": asWritten, "mistral": asWritten, "mixtral": asWritten, "ministral": asWritten,
	"phi3": asWritten, "granite": asWritten, "olmo2": asWritten, "xlm-roberta-xl": asWritten,
	"qwen3_5": qwen35, "qwen3_5_moe": qwen35, "qwen3_5_moe_text": qwen35,
}

// family returns the family that AutoTokenizer would choose, or nil if it is not known here.
func (c *config) family() *family {
	if f := familiesOverruling[c.modelType]; f != nil {
		return f
	} else if c.Class != "" {
		return familiesByClass[strings.TrimSuffix(c.Class, "Fast")]
	}
	return familiesByModelType[c.modelType]
}

// complete makes a tokenizer of what the files have defined.
func (f *family) complete(d *definition, c *config, added []addedToken) (*Tokenizer, error) {
	if err := c.addTokens(d.vocab, added); err != nil {
		return nil, err
	}
	usual := f.roles
	if f == asWritten {
		usual = d.customaryRoles()
	}
	d.maskTakesSpace = d.maskTakesSpace || f == mpnet
	if err := c.assignRoles(d, usual); err != nil {
		return nil, err
	}
	d.typed = f.typed
	f.pipeline(d, c)
	var err error
	if f.enclose != nil {
		err = f.enclose(d, c)
	} else if c.AddBOS || c.AddEOS {
		err = d.encloseInEnds(c.AddBOS, c.AddEOS)
	}
	if err := cmp.Or(err, c.applyHabits(d)); err != nil {
		return nil, err
	}
	return d.build()
}

// customaryRoles guesses roles for the special tokens of a tokenizer without a class.
func (d *definition) customaryRoles() roles {
	isSpecial := func(token string) bool {
		id, ok := d.vocab.id(token)
		return ok && d.vocab.special[int32(id)]
	}
	usual := gpt2Roles
	switch {
	case isSpecial("[CLS]"):
		usual = bertRoles
	case d.model.ByteFallback:
		usual = llamaRoles
	case isSpecial("<s>"):
		usual = robertaRoles
	}
	usual = maps.Clone(usual)
	maps.DeleteFunc(usual, func(_ Role, token string) bool { return !isSpecial(token) })
	return usual
}

// unknownToken returns the token that has that role, if any has.
func (d *definition) unknownToken() *string {
	id, ok := d.roles[Unknown]
	if !ok {
		return nil
	}
	token, _ := d.vocab.token(id)
	return &token
}

var bertModel = modelSettings{Kind: kindWordPiece, Prefix: "##", MaxWordChars: 100}

func bertPipeline(d *definition, c *config) {
	lower := or(c.LowerCase, true)
	d.normalizers = []rewrite{eachCharacter(bertNormalizer{true, or(c.SpaceChinese, true), or(c.StripAccents, lower), lower}.apply)}
	d.preTokenizers = pipeline{splitAtSpace(punctuation)}
	d.model = bertModel
	d.model.UnknownToken = d.unknownToken()
	d.decoder = decoder{spellings: []spelling{spellWordPiece(bertModel.Prefix, true)}}
}

func xlmRobertaPipeline(d *definition, c *config) {
	rule := prefixAlways
	if !or(c.AddPrefixSpace, true) {
		rule = prefixNever
	}
	if d.normalizers = nil; d.charsMap != nil {
		d.normalizers = []rewrite{d.charsMap.byGrapheme}
	}
	d.preTokenizers = slices.Concat(pipeline{splitAtSpace(0)}, metaspace(spaceMark, rule, true))
	d.model.ByteFallback, d.model.UnknownToken = false, d.unknownToken()
	d.decoder = decoder{spellings: []spelling{spellMetaspace(spaceMark, rule)}}
}

func debertaPipeline(d *definition, c *config) {
	if d.normalizers, d.preTokenizers = nil, nil; or(c.LowerCase, false) {
		d.normalizers = []rewrite{eachCharacter(func(r rune) string { return lowerCase(string(r)) })}
	}
	if d.charsMap != nil {
		d.normalizers = append(d.normalizers, d.charsMap.byGrapheme, stripSpace(false, true), replaceAll(mustCompile(` {2,}`), " "))
	} else {
		d.normalizers = append(d.normalizers, replaceAll(mustCompile(`\s{2,}|[\n\r\t]`), " "), normalForm(norm.NFC), stripSpace(false, true))
	}
	rule := prefixAlways
	if !or(c.AddPrefixSpace, true) {
		rule = prefixFirst
	}
	if c.SplitByPunct {
		d.preTokenizers = pipeline{split(punctuation.each, isolated, false)}
	}
	d.preTokenizers = append(d.preTokenizers, metaspace(spaceMark, rule, true)...)
	d.model.ByteFallback, d.model.UnknownToken = false, d.unknownToken()
	d.decoder = decoder{spellings: []spelling{spellMetaspace(spaceMark, rule)}}
}

// t5Pipeline is XLM-RoBERTa's, which here no setting changes.
func t5Pipeline(d *definition, _ *config) { xlmRobertaPipeline(d, new(config)) }

// useBytes completes a byte-level BPE.
func (d *definition) useBytes(prefixSpace, cutWords bool) {
	d.model, d.decoder = modelSettings{Kind: kindBPE, merges: d.model.merges}, byteLevelDecoder()
	d.addByteLevel(prefixSpace, cutWords)
}

// useFallback completes a BPE that spells unknown characters in bytes.
func (d *definition) useFallback(unknown *string, stripsSpace bool) {
	d.model = modelSettings{Kind: kindBPE, merges: d.model.merges, ByteFallback: true, FuseUnknown: true, UnknownToken: unknown}
	d.decoder = fallbackDecoder(stripsSpace)
}

func gpt2Pipeline(d *definition, c *config) { d.useBytes(or(c.AddPrefixSpace, false), true) }

func qwenPipeline(words string) func(*definition, *config) {
	return func(d *definition, c *config) {
		d.normalizers, d.preTokenizers = []rewrite{normalForm(norm.NFC)}, pipeline{split(mustCompile(words), isolated, false)}
		d.useBytes(or(c.AddPrefixSpace, false), false)
	}
}

func coherePipeline(d *definition, c *config) {
	d.normalizers, d.preTokenizers = []rewrite{normalForm(norm.NFC)}, pipeline{splitDigits(true)}
	d.useBytes(or(c.AddPrefixSpace, false), true)
}

func llamaPipeline(d *definition, c *config) {
	rule := prefixFirst
	if !or(c.AddPrefixSpace, true) {
		rule = prefixNever
	} else if c.Legacy {
		rule = prefixAlways
	}
	d.preTokenizers = metaspace(spaceMark, rule, false)
	d.useFallback(nil, rule != prefixNever)
}

func gemmaPipeline(d *definition, _ *config) {
	d.normalizers = []rewrite{replaceAll(literally(" "), spaceMark)}
	d.useFallback(d.unknownToken(), false)
}

// roleIf returns the id of a role's token, or nothing if it is not wanted.
func (d *definition) roleIf(wanted bool, role Role) ([]int, error) {
	if !wanted {
		return nil, nil
	}
	id, ok := d.roles[role]
	if !ok {
		return nil, fmt.Errorf("the vocabulary has no token to serve as %s", role)
	}
	return []int{id}, nil
}

// encloseInEnds puts the tokens that begin and end a text around each text.
func (d *definition) encloseInEnds(withBOS, withEOS bool) error {
	bos, errBOS := d.roleIf(withBOS, BOS)
	eos, errEOS := d.roleIf(withEOS, EOS)
	d.frame.enclose(bos, bos, eos, 1)
	return cmp.Or(errBOS, errEOS)
}

func bertFrame(d *definition, _ *config) error {
	cls, errCLS := d.roleIf(true, CLS)
	sep, errSep := d.roleIf(true, Sep)
	d.frame.enclose(cls, nil, sep, 1)
	return cmp.Or(errCLS, errSep)
}

// encloseDoubly gives <s> first </s></s> second </s>.
func (d *definition) encloseDoubly(opens, closes Role) error {
	before, errBefore := d.roleIf(true, opens)
	after, errAfter := d.roleIf(true, closes)
	d.frame.enclose(before, after, after, 0)
	return cmp.Or(errBefore, errAfter)
}

func robertaFrame(d *definition, c *config) error {
	d.frame = frame{trimsOffsets: or(c.TrimOffsets, true), prefixSpace: or(c.AddPrefixSpace, false)}
	return d.encloseDoubly(CLS, Sep)
}

func mpnetFrame(d *definition, _ *config) error { return robertaFrame(d, new(config)) }

func xlmRobertaFrame(d *definition, _ *config) error { return d.encloseDoubly(BOS, EOS) }
