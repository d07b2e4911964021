package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A config is what tokenizer_config.json says, with its two older companions,
// special_tokens_map.json and added_tokens.json, and with the model's config.json.
type config struct {
	Class          string             `json:"tokenizer_class"`
	CustomCode     json.RawMessage    `json:"auto_map"`
	Added          map[int]addedToken `json:"added_tokens_decoder"`
	MaxTokens      *float64           `json:"model_max_length"`
	OlderMaxTokens *float64           `json:"max_len"`
	TruncationSide string             `json:"truncation_side"`
	InputNames     []string           `json:"model_input_names"`
	SplitSpecial   bool               `json:"split_special_tokens"`
	CleanUp        bool               `json:"clean_up_tokenization_spaces"`
	CleanUpBPE     bool               `json:"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"`
	ChatTemplate   json.RawMessage    `json:"chat_template"`
	FixMistral     bool               `json:"fix_mistral_regex"`

	// Only some classes read these.
	AddPrefixSpace *bool          `json:"add_prefix_space"`
	AddBOS         bool           `json:"add_bos_token"`
	AddEOS         bool           `json:"add_eos_token"`
	Legacy         bool           `json:"legacy"`
	TrimOffsets    *bool          `json:"trim_offsets"`
	LowerCase      *bool          `json:"do_lower_case"`
	StripAccents   *bool          `json:"strip_accents"`
	SpaceChinese   *bool          `json:"tokenize_chinese_chars"`
	SplitByPunct   bool           `json:"split_by_punct"`
	SeparateVocabs bool           `json:"separate_vocabs"`
	SentencePiece  map[string]any `json:"sp_model_kwargs"`

	modelType  string
	olderAdded map[string]int
	named      map[Role]addedToken // one without content takes the role away
	extra      []addedToken        // special tokens without a role
}

func readConfig(f folder) (*config, error) {
	c := &config{named: map[Role]addedToken{}}
	var fields, older map[string]json.RawMessage
	if err := f.readOptionalJSON("tokenizer_config.json", c, &fields); err != nil {
		return nil, err
	}
	if err := c.readNames("tokenizer_config.json", fields); err != nil {
		return nil, err
	}
	if f.Has("config.json") {
		data, err := f.ReadText("config.json")
		if err != nil {
			return nil, err
		}
		// The file is the model's to judge: Python writes NaN into it, which is not JSON.
		c.modelType = gjson.GetBytes(data, "model_type").Str
		c.Class = cmp.Or(c.Class, gjson.GetBytes(data, "tokenizer_class").Str)
	}
	if c.Added != nil {
		return c, nil // added_tokens_decoder supersedes both older files
	}
	if err := f.readOptionalJSON("special_tokens_map.json", &older); err != nil {
		return nil, err
	}
	if err := c.readNames("special_tokens_map.json", older); err != nil {
		return nil, err
	}
	return c, f.readOptionalJSON("added_tokens.json", &c.olderAdded)
}

// applyHabits sets what a config means to every class.
func (c *config) applyHabits(d *definition) error {
	switch code := gjson.ParseBytes(c.CustomCode); {
	case code.IsArray() || code.Get("AutoTokenizer").IsArray():
		return unsupported("tokenizer_config.json: auto_map (a tokenizer in custom code)")
	case c.FixMistral:
		return unsupported("tokenizer_config.json: fix_mistral_regex")
	case c.TruncationSide != "" && c.TruncationSide != "left" && c.TruncationSide != "right":
		return fmt.Errorf("tokenizer_config.json: truncation_side is %.40q, not left or right", c.TruncationSide)
	case c.TruncationSide != "":
		d.truncateLeft = c.TruncationSide == "left"
	}
	if limit := cmp.Or(c.MaxTokens, c.OlderMaxTokens); limit != nil {
		d.maxTokens = 0
		if 0 < *limit && *limit < math.MaxInt32 { // transformers saves 1e30 for none
			d.maxTokens = int(*limit)
		}
	}
	if c.InputNames != nil {
		d.typed = slices.Contains(c.InputNames, "token_type_ids")
	}
	d.literal = c.SplitSpecial
	d.decoder.tidy = c.CleanUp && (d.model.Kind != kindBPE || c.CleanUpBPE)
	return nil
}

// readNames collects the special tokens among a file's fields.
func (c *config) readNames(file string, fields map[string]json.RawMessage) error {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var err error
		switch value := fields[key]; {
		case key == "additional_special_tokens" || key == "extra_special_tokens":
			err = c.readExtraNames(value)
		case value[0] != '"' && value[0] != '{' && !slices.Contains(roleOrder, Role(key)):
			// A flag such as add_bos_token names no token.
		case strings.HasSuffix(key, "_token"):
			var token addedToken
			err = json.Unmarshal(value, &token)
			c.named[Role(key)] = token
		}
		if err != nil {
			return fmt.Errorf("%s: %.40q: %w", file, key, err)
		}
	}
	return nil
}

// readExtraNames reads special tokens given by name or as a list.
func (c *config) readExtraNames(value json.RawMessage) error {
	if value[0] == '{' {
		return json.Unmarshal(value, &c.named)
	}
	var tokens []addedToken
	err := json.Unmarshal(value, &tokens)
	c.extra = append(c.extra, tokens...)
	return err
}

// addTokens adds the tokens that the config lists with their ids, and those of
// tokenizer.json, each in its turn to overrule the flags of the other.
func (c *config) addTokens(v *vocabulary, inFile []addedToken) error {
	for _, content := range slices.Sorted(maps.Keys(c.olderAdded)) {
		token := addedToken{ID: c.olderAdded[content], Content: content, plain: true}
		if err := v.add(token); err != nil {
			return fmt.Errorf("added_tokens.json: %w", err)
		}
	}
	for _, token := range inFile {
		if err := v.add(token); err != nil {
			return fmt.Errorf("tokenizer.json: %w", err)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.Added)) {
		token := c.Added[id]
		token.ID = id
		if err := v.add(token); err != nil {
			return fmt.Errorf("tokenizer_config.json: %w", err)
		}
	}
	return nil
}

// roleOrder is the order in which transformers gives ids to special tokens that have none.
var roleOrder = []Role{BOS, EOS, Unknown, Sep, Pad, CLS, Mask}

// assignRoles makes the tokens that the config names special. A role that it
// does not mention goes to its usual token, if the vocabulary has that.
func (c *config) assignRoles(d *definition, usual roles) error {
	d.roles = map[Role]int{}
	order := slices.Clone(roleOrder)
	for _, role := range slices.Sorted(maps.Keys(c.named)) {
		if !slices.Contains(roleOrder, role) {
			order = append(order, role)
		}
	}
	for _, role := range order {
		token, named := c.named[role]
		if !named {
			token = addedToken{Content: usual[role], plain: true}
		}
		if _, known := d.vocab.id(token.Content); token.Content == "" || !named && !known {
			continue
		}
		if role == Mask && token.plain {
			token.LStrip = d.maskTakesSpace
		}
		id, err := d.vocab.addSpecial(token, true)
		if err != nil {
			return fmt.Errorf("%.40q: %w", role, err)
		}
		d.roles[role] = id
	}
	for _, token := range c.extra {
		if token.Content == "" {
			continue
		}
		if _, err := d.vocab.addSpecial(token, false); err != nil {
			return fmt.Errorf("extra special token: %w", err)
		}
	}
	return nil
}

// addSpecial adds a special token, with the next id if it has none. One that
// was added with flags keeps them, and becomes special only if it has a role.
func (v *vocabulary) addSpecial(token addedToken, hasRole bool) (int, error) {
	id, ok := v.id(token.Content)
	if !ok {
		id = v.size
	}
	if known := v.added[id]; known != nil && !known.plain {
		if !hasRole {
			return id, nil
		}
		token = *known
	}
	token.ID, token.Special, token.plain = id, true, false
	return id, v.add(token)
}

// or returns a setting, or its default if it is absent.
func or[T any](setting *T, otherwise T) T {
	if setting == nil {
		return otherwise
	}
	return *setting
}
