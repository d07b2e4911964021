package rows

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// A Field is something that a command takes from each row.
type Field struct {
	Role     string   // as -column and messages call it
	Names    []string // that its column usually has, as [plain] spells them; of several, only the first wins
	Optional bool
	Nested   bool // a list or an object in JSON is taken as it is written
}

var (
	firstTexts = strings.Fields(`text texts sentence sentences content document passage paragraph review comment body tweet
		message input query question prompt anchor answer response completion positive negative context
		sentence1 sentencea text1 texta premise question1 ids inputids`)
	secondTexts = strings.Fields("textpair pair sentence2 sentenceb sentencepair text2 textb hypothesis question2")
)

// The usual fields.
var (
	Text   = Field{Role: "text", Names: slices.Concat(firstTexts, secondTexts)} // the only one of its row
	First  = Field{Role: "text", Names: firstTexts}                             // a text that may have a second
	Second = Field{Role: "pair", Names: secondTexts, Optional: true}
	Label  = Field{Role: "label", Names: strings.Fields("label labels class category sentiment target intent topic")}
	Source = Field{Role: "source", Names: strings.Fields("source src input text")}
	Target = Field{Role: "target", Names: strings.Fields("target tgt output translation")}
)

// plain spells a column's name without case, spaces or punctuation.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// Has reports whether a column has one of the names, which are in lower case and without punctuation.
func (t *Table) Has(names ...string) bool { return t.matches(names...) != nil }

func (t *Table) matches(names ...string) (columns []int) {
	for i, name := range t.Names {
		if slices.Contains(names, plain(name)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// find returns each field's column, or −1 for an optional one that is absent.
func (t *Table) find(fields []Field) ([]int, error) {
	for _, role := range slices.Sorted(maps.Keys(t.opts.Columns)) {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Role == role }) {
			return nil, fmt.Errorf("-column names one for %.40q, but a row has only %s", role, describe(fields))
		}
	}
	columns := make([]int, len(fields))
	for i, f := range fields {
		chosen, found := t.candidates(f)
		switch {
		case len(found) == 1:
			columns[i] = found[0]
		case len(found) > 1:
			return nil, fmt.Errorf("both %.40q and %.40q may be the column of the %s; choose one with -column %s=NAME",
				t.Names[found[0]], t.Names[found[1]], f.Role, f.Role)
		case f.Optional && chosen == "":
			columns[i] = -1
		default:
			return nil, fmt.Errorf("no column is named %.40q, only %.40q; choose one with -column %s=NAME or, if this is no table, use -format lines",
				cmp.Or(chosen, f.Role), t.Names[:min(len(t.Names), 20)], f.Role)
		}
	}
	return columns, nil
}

// candidates returns the name that the user chose for a field, if any, and the columns that may be meant.
func (t *Table) candidates(f Field) (chosen string, columns []int) {
	if chosen = t.opts.Columns[f.Role]; chosen != "" {
		if exact := slices.Index(t.Names, chosen); exact >= 0 && !slices.Contains(t.Names[exact+1:], chosen) {
			return chosen, []int{exact}
		}
		return chosen, t.matches(plain(chosen))
	}
	taken := func(column int) bool { return t.opts.chose(t.Names[column]) }
	if columns = slices.DeleteFunc(t.matches(f.Names[0]), taken); len(columns) > 0 {
		return "", columns
	}
	return "", slices.DeleteFunc(t.matches(f.Names...), taken)
}

// chose reports whether the user named the column.
func (o Options) chose(name string) bool {
	for _, chosen := range o.Columns {
		if plain(chosen) == plain(name) {
			return true
		}
	}
	return false
}

// describe lists fields, as in "label, text and perhaps pair".
func describe(fields []Field) string {
	var list string
	for i, f := range fields {
		if i == len(fields)-1 && i > 0 {
			list += " and "
		} else if i > 0 {
			list += ", "
		}
		if f.Optional {
			list += "perhaps "
		}
		list += "a " + f.Role
	}
	return list
}
