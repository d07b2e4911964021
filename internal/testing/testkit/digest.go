package testkit

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
)

// Digests checks that every assembled instruction set gives the bits whose digests are committed in
// testdata/digests/NAME.txt. compute passes each of its outputs to record.
//
// With HEED_UPDATE_DIGESTS=1 it writes the file first. That is for new cases and intended changes.
func Digests(t *testing.T, name string, compute func(t *testing.T, record func(label string, output []float32))) {
	path := filepath.Join(Root(t), "testdata", "digests", name+".txt")
	update := os.Getenv("HEED_UPDATE_DIGESTS") == "1"
	EachISA(t, func(t *testing.T) {
		if isa.Active() == &micro.Portable {
			t.Skip("portable code promises tolerances, not bits")
		}
		var got []string
		compute(t, func(label string, output []float32) {
			data := make([]byte, 0, 4*len(output))
			for _, x := range output {
				data = binary.LittleEndian.AppendUint32(data, canonicalBits(x))
			}
			sum := sha256.Sum256(data)
			got = append(got, fmt.Sprintf("%x %s", sum[:8], label))
		})
		if update {
			Must(t, os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o644))
			update = false
		}
		text, err := os.ReadFile(path)
		Must(t, err)
		want := strings.Split(strings.TrimSpace(string(text)), "\n")
		if len(got) != len(want) {
			t.Errorf("computed %d outputs, but %s has %d", len(got), path, len(want))
		}
		for _, line := range got {
			if !slices.Contains(want, line) {
				t.Errorf("digest differs from the committed one: %s", line)
			}
		}
	})
}
