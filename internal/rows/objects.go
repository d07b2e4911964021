package rows

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

type object map[string]json.RawMessage

// eachObject passes on the objects of JSON Lines, or of one array, with the lines that they start in.
func (t *Table) eachObject(use func(at Row, o object) error) error {
	decoder, at, counted := json.NewDecoder(strings.NewReader(t.text)), Row{Line: 1}, 0
	fault := func(err error) error {
		return at.Fault(fmt.Errorf("it is no JSON object (%w); if the lines are plain texts, use -format lines", err))
	}
	array := strings.HasPrefix(strings.TrimSpace(t.text), "[")
	if array {
		_, _ = decoder.Token() // the bracket just seen
	}
	for decoder.More() {
		start := len(t.text) - len(strings.TrimLeft(t.text[decoder.InputOffset():], ", \t\r\n"))
		at.Line, counted = at.Line+strings.Count(t.text[counted:start], "\n"), start
		var o object
		if err := decoder.Decode(&o); err != nil {
			return fault(err)
		}
		if err := use(at, o); err != nil {
			return err
		}
	}
	if array {
		if _, err := decoder.Token(); err != nil {
			return fault(errors.New("the array does not end"))
		}
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fault(errors.New("something follows it"))
	}
	return nil
}

// readKeys takes the keys of all objects as the names. Those that differ only in case are one.
func (t *Table) readKeys() error {
	keys := map[string]string{}
	err := t.eachObject(func(_ Row, o object) error {
		for key := range o {
			keys[strings.ToLower(key)] = key
		}
		return nil
	})
	t.Names = slices.Sorted(maps.Values(keys))
	if err == nil && t.Names == nil {
		err = errors.New("there is no text")
	}
	return err
}

func (t *Table) selectKeys(fields []Field, columns []int) (selected []Row, err error) {
	err = t.eachObject(func(row Row, o object) error {
		row.Cells = make([]string, len(fields))
		for i, column := range columns {
			if column < 0 {
				continue
			}
			if row.Cells[i], err = o.cell(t.Names[column], fields[i]); err != nil {
				return row.Fault(err)
			}
		}
		selected = append(selected, row)
		return nil
	})
	return selected, err
}

// cell returns a string's text. A number, a truth value or a list of ids stays as it is written.
func (o object) cell(name string, f Field) (text string, err error) {
	var value json.RawMessage
	for key, v := range o {
		if !strings.EqualFold(key, name) {
			continue
		}
		if value != nil {
			return "", fmt.Errorf("it has the key %.40q in two spellings", name)
		}
		value = v
	}
	switch {
	case value == nil || string(value) == "null":
		if !f.Optional {
			err = fmt.Errorf("it has no %.40q", name)
		}
		return "", err
	case value[0] == '"':
		err = json.Unmarshal(value, &text)
		return text, err
	case f.Nested:
	case value[0] == '{' || value[0] == '[' && json.Unmarshal(value, new([]int)) != nil:
		return "", fmt.Errorf("its %.40q is a list or an object, but must be a text", name)
	}
	return string(value), nil
}
