package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/files"
)

// maxSize bounds a width, a vocabulary or a number of positions, far above any published model's.
const maxSize = 1 << 24

// A Config is the settings of one JSON file. A key with a dot, such as rope_parameters.rope_theta,
// looks inside an object. Faults go to the [Checkpoint] that it came from.
type Config struct {
	file       string
	values     settings
	checkpoint *Checkpoint
}

type settings map[string]json.RawMessage

// text returns the JSON text of key, or nil if it is absent.
func (c Config) text(key string) json.RawMessage {
	if dot := strings.LastIndexByte(key, '.'); dot >= 0 {
		return Setting[settings](c, key[:dot], nil)[key[dot+1:]]
	}
	return c.values[key]
}

// Exists reports whether there is such a file.
func (c Config) Exists() bool { return c.values != nil }

// Has reports whether key is set, and not to null.
func (c Config) Has(key string) bool { return c.text(key) != nil && !c.IsNull(key) }

// IsNull reports whether key is set to null. That sometimes means "none", where an absent key has a default.
func (c Config) IsNull(key string) bool { return string(c.text(key)) == "null" }

// Setting returns the value of key, or fallback if it is absent or null.
func Setting[T any](c Config, key string, fallback T) T {
	if !c.Has(key) {
		return fallback
	}
	var value T
	if json.Unmarshal(c.text(key), &value) != nil {
		c.Refuse(key, "must be %s", describe(value))
		return fallback
	}
	return value
}

func describe(value any) string {
	switch value.(type) {
	case bool:
		return "true or false"
	case int:
		return "a whole number of a usual size"
	case float64:
		return "a number"
	case string:
		return "a string"
	case settings, map[string]any:
		return "an object"
	}
	return fmt.Sprintf("of type %T", value)
}

// Refuse records that the value of key is wrong. The format continues "key is value, but".
func (c Config) Refuse(key, format string, args ...any) {
	c.checkpoint.Check(errors.New(c.complaint(key, format, args...)))
}

// Unsupported is like [Config.Refuse] for a value that may be right, but is not implemented.
// The error matches [errors.ErrUnsupported].
func (c Config) Unsupported(key, format string, args ...any) {
	c.checkpoint.Check(files.Unsupportedf("%s", c.complaint(key, format, args...)))
}

func (c Config) complaint(key, format string, args ...any) string {
	value := "not set"
	if c.Has(key) {
		value = strings.Join(strings.Fields(string(c.text(key))), " ")
	}
	return fmt.Sprintf("%s: %s is %.80s, but %s", c.file, key, value, fmt.Sprintf(format, args...))
}

// Int returns a setting from low to high. An absent one is fallback, which must be in that range
// too: a fallback outside it makes the key required. After a fault, Int returns low.
func (c Config) Int(key string, fallback, low, high int) int {
	n := Setting(c, key, fallback)
	if n < low || n > high {
		c.Refuse(key, "must be from %d to %d", low, high)
	}
	if c.checkpoint.Failed() {
		return low
	}
	return n
}

// Size is [Config.Int] for a setting from 1 to 2²⁴. A fallback of 0 makes it required.
func (c Config) Size(key string, fallback int) int { return c.Int(key, fallback, 1, maxSize) }

// Positive returns a setting above zero that a float32 can hold, such as an epsilon.
func (c Config) Positive(key string, fallback float64) float64 {
	x := Setting(c, key, fallback)
	if x < math.SmallestNonzeroFloat32 || x > math.MaxFloat32 {
		c.Refuse(key, "must be above zero, and within float32's range")
		return 1
	}
	return x
}

// Require calls a setting [Config.Unsupported] if it has none of the given values, which are
// strings, booleans or float64s. It may always be absent, null, or an empty list or object.
func (c Config) Require(key string, supported ...any) {
	empty := slices.Contains([]string{"[]", "{}"}, strings.Join(strings.Fields(string(c.text(key))), ""))
	switch value := Setting[any](c, key, nil); {
	case value == nil || empty || slices.Contains(supported, value):
	case len(supported) == 0:
		c.Unsupported(key, "that setting is not supported")
	default:
		list, _ := json.Marshal(supported)
		c.Unsupported(key, "only %s is supported", strings.ReplaceAll(string(list[1:len(list)-1]), ",", " or "))
	}
}
