package isa

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/micro"
)

// Emulated runs set HEED_EXPECT_ISA to what their processor must get.
func TestExpectedISA(t *testing.T) {
	want := os.Getenv("HEED_EXPECT_ISA")
	if want == "" {
		t.Skip("HEED_EXPECT_ISA is not set")
	}
	if got := Active().Name; got != want {
		t.Errorf("dispatch chose %s, want %s", got, want)
	}
}

func TestLimitCapsTheChoice(t *testing.T) {
	server := []*micro.Table{&micro.AVX512VNNI, &micro.AVX512, &micro.AVXVNNI, &micro.AVX2, &micro.Portable}
	laptop, arm := server[2:], []*micro.Table{&micro.NEONDot, &micro.NEON, &micro.Portable}
	for limit, want := range map[string][3]string{
		"":           {"avx512vnni", "avxvnni", "neondot"},
		"sse2":       {"avx512vnni", "avxvnni", "neondot"},
		"avx512vnni": {"avx512vnni", "avxvnni", "neondot"},
		"avx512":     {"avx512", "avxvnni", "neondot"},
		"avxvnni":    {"avxvnni", "avxvnni", "neondot"},
		"avx2":       {"avx2", "avx2", "neondot"},
		"neondot":    {"portable", "portable", "neondot"},
		"neon":       {"portable", "portable", "neon"},
		"portable":   {"portable", "portable", "portable"},
	} {
		t.Setenv("HEED_ISA", " "+strings.ToUpper(limit)+"\r") // as a hand-edited file might set it
		for i, available := range [][]*micro.Table{server, laptop, arm} {
			if got := choose(available, setting()).Name; got != want[i] {
				t.Errorf("HEED_ISA=%q with %s gives %s, want %s", limit, available[0].Name, got, want[i])
			}
		}
	}
}

func TestPairProductsAreChosenWhereFastOrNamed(t *testing.T) {
	defer func(before bool) { fastPairs = before }(fastPairs)
	available := []*micro.Table{&micro.AVX512BF16, &micro.AVX512VNNI, &micro.Portable}
	for fast, want := range map[bool]string{true: "avx512bf16", false: "avx512vnni"} {
		fastPairs = fast
		if usual, named := choose(available, "").Name, choose(available, "avx512bf16").Name; usual != want || named != "avx512bf16" {
			t.Errorf("with fast pairs %v, the choice is %s, and %s by name", fast, usual, named)
		}
	}
}

func TestRequested(t *testing.T) {
	request := func(name string) ([]*micro.Table, error) {
		t.Setenv("HEED_ISA", name)
		return Requested()
	}
	if got, err := request(""); err != nil || !slices.Equal(got, Available()) {
		t.Errorf("no setting gives %d tables and %v", len(got), err)
	}
	if _, err := request("sse2"); err == nil || !strings.Contains(err.Error(), `"sse2"`) {
		t.Errorf("an unknown name gives %v", err)
	}
	for _, table := range ranking {
		got, err := request(table.Name)
		available := slices.Contains(Available(), table)
		if available != (err == nil) || available != slices.Equal(got, []*micro.Table{table}) {
			t.Errorf("%s gives %d tables and %v", table.Name, len(got), err)
		}
	}
}

func TestEverySlotIsFilled(t *testing.T) {
	var visit func(name string, v reflect.Value)
	visit = func(name string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Func:
			if v.IsNil() {
				t.Errorf("%s is empty", name)
			}
		case reflect.Array:
			for i := range v.Len() {
				if !strings.HasSuffix(name, ".QuantizePanel") || micro.Layouts[i].FromFloats {
					visit(name, v.Index(i))
				}
			}
		case reflect.Struct:
			for i := range v.NumField() {
				visit(name+"."+v.Type().Field(i).Name, v.Field(i))
			}
		}
	}
	for _, table := range Available() {
		visit(table.Name, reflect.ValueOf(*table))
	}
}
