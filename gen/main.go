// Command gen writes package asm: every kernel of package kernel, for every instruction set.
//
//	go run . DIR
package main

import (
	"cmp"
	"fmt"
	"go/format"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/heed/heed/gen/kernel"
	"github.com/heed/heed/gen/neon"
	"github.com/heed/heed/gen/portable"
	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/gen/x86"
	"github.com/heed/heed/internal/micro"
)

// A target is an instruction set or a tier, and the variable of package micro that it fills.
type target struct {
	variable string
	table    *micro.Table
	arch     string
	assemble func(*micro.Table, []vec.Function) ([]byte, error) // nil for plain Go
}

var targets = []target{
	{"AVX512", &micro.AVX512, "amd64", x86.File},
	{"AVX512VNNI", &micro.AVX512VNNI, "amd64", x86.File},
	{"AVX512BF16", &micro.AVX512BF16, "amd64", x86.File},
	{"AVX2", &micro.AVX2, "amd64", x86.File},
	{"AVXVNNI", &micro.AVXVNNI, "amd64", x86.File},
	{"NEON", &micro.NEON, "arm64", neon.File},
	{"NEONDot", &micro.NEONDot, "arm64", neon.File},
	{"NEONI8MM", &micro.NEONI8MM, "arm64", neon.File},
	{"Portable", &micro.Portable, "", nil},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: gen DIR")
	}
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	if err := write(os.Args[1], files); err != nil {
		log.Fatal(err)
	}
}

// write puts the files in dir, and removes those that an earlier run made and this one does not.
func write(dir string, files map[string][]byte) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if files[entry.Name()] != nil || !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, err := os.ReadFile(path)
		if err == nil && strings.HasPrefix(string(text), generated) {
			err = os.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the files of package asm by name.
func generate() (map[string][]byte, error) {
	files := map[string][]byte{"doc.go": []byte(generated + packageDoc)}
	var err error
	if files["portable.go"], err = goFile("", portable.Support); err != nil {
		return nil, err
	}
	for _, family := range kernel.Families {
		twins := map[string]string{}
		for _, t := range targets {
			if err := t.generate(files, family, twins); err != nil {
				return nil, fmt.Errorf("%s on %s: %w", family.Name, t.table.Name, err)
			}
		}
	}
	return files, nil
}

// generate adds a family's files. Formats and tiers often have the same code for a slot, and
// then share a function: twins holds the first name for each such code.
func (t target) generate(files map[string][]byte, family kernel.Family, twins map[string]string) (err error) {
	var functions []vec.Function
	var fill, stubs strings.Builder
	for _, k := range family.Kernels {
		slot, ok := reflect.TypeFor[micro.Table]().FieldByName(k.Slot)
		if !ok {
			return fmt.Errorf("micro.Table has no field %s", k.Slot)
		}
		_, replaced := reflect.TypeFor[micro.BlockProducts]().FieldByName(k.Slot)
		if t.table.Base != nil && !replaced {
			continue
		}
		signature, element := slot.Type, ""
		if k.Storage != "" {
			signature, element = signature.Elem(), "[micro."+k.Storage+"]"
		}
		f := vec.Function{Name: strings.ToLower(k.Slot[:1]) + k.Slot[1:] + k.Storage + t.variable, Args: signature.In(0), Body: k.Body}
		name := f.Name
		if replaced {
			code, err := t.code([]vec.Function{{Name: k.Slot, Args: f.Args, Body: f.Body}})
			if err != nil {
				return fmt.Errorf("%s: %w", k.Storage, err)
			}
			name = cmp.Or(twins[string(code)], name)
			twins[string(code)] = name
		}
		fmt.Fprintf(&fill, "micro.%s.%s%s = %s\n", t.variable, k.Slot, element, name)
		if name == f.Name {
			functions = append(functions, f)
			fmt.Fprintf(&stubs, "\n//go:noescape\nfunc %s(a %v)\n", f.Name, f.Args)
		}
	}
	if fill.Len() == 0 {
		return nil
	}

	code, err := t.code(functions)
	if err != nil {
		return err
	}
	base, init := family.Name+"_"+t.table.Name, "\nfunc init() {\n"+fill.String()+"}\n"
	if t.assemble == nil {
		files[base+".go"], err = goFile("", init+string(code))
		return err
	}
	if base += "_" + t.arch; functions != nil {
		files[base+".s"] = code
	}
	files[base+".go"], err = goFile("//go:build !purego\n\n", init+stubs.String())
	return err
}

func (t target) code(functions []vec.Function) ([]byte, error) {
	if t.assemble == nil {
		return []byte(portable.Functions(t.table, functions)), nil
	}
	return t.assemble(t.table, functions)
}

// goFile completes declarations to a file of package asm.
func goFile(constraint, declarations string) ([]byte, error) {
	const internal = "github.com/heed/heed/internal/"
	var imports string
	for _, path := range []string{"math", "unsafe", internal + "half", internal + "micro"} {
		if strings.Contains(declarations, filepath.Base(path)+".") {
			imports += fmt.Sprintf("%q\n", path)
		}
	}
	return format.Source([]byte(generated + constraint + "package asm\n\nimport (\n" + imports + ")\n" + declarations))
}

const generated = "// Code generated by gen. DO NOT EDIT.\n\n"

const packageDoc = `// Package asm holds heed's generated microkernels. It exports nothing, and fills the tables of
// an internal package when it is imported. The kernels' source is in gen/kernel.
package asm

//go:generate go -C ../gen run . ../asm
`
