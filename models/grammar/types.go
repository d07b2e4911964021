package grammar

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// For is the JSON that encoding/json reads into a T. Fields with omitempty or omitzero may be left out.
// A type with UnmarshalText gets any string. One with UnmarshalJSON is an error, but for time.Time and json.RawMessage.
func For[T any]() (*Grammar, error) {
	own := typeSchemas{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[json.RawMessage](): {Types: []string{"object", "array", "string", "number", "boolean", "null"}},
	}
	if err := own.add(reflect.TypeFor[T]()); err != nil {
		return nil, fmt.Errorf("grammar: %w", err)
	}
	inferred, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: own})
	if err != nil {
		return nil, fmt.Errorf("grammar: %w", err)
	}
	text, err := json.Marshal(inferred)
	if err != nil {
		return nil, fmt.Errorf("grammar: %w", err)
	}
	return Schema(text)
}

// typeSchemas has those of the types whose structure does not tell their JSON, and nil for the others that have been seen.
type typeSchemas map[reflect.Type]*jsonschema.Schema

func (s typeSchemas) add(t reflect.Type) error {
	if _, seen := s[t]; seen {
		return nil
	}
	s[t] = nil
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return fmt.Errorf("%v has UnmarshalJSON, so its JSON is not known; give a schema instead", t)
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		s[t] = &jsonschema.Schema{Type: "string"}
	case slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()):
		return s.add(t.Elem())
	case t.Kind() == reflect.Struct:
		return s.addFields(t)
	}
	return nil
}

func (s typeSchemas) addFields(t reflect.Type) error {
	for field := range t.Fields() {
		tag := strings.Split(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && tag[0] != "" || slices.Contains(tag[1:], "string"): // the inferred schema ignores both
			return fmt.Errorf("field %s is embedded with a JSON name, or has the option string; give a schema instead", field.Name)
		case field.Anonymous || field.IsExported() && field.Tag.Get("json") != "-":
			if err := s.add(field.Type); err != nil {
				return err
			}
		}
	}
	return nil
}
