package files

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
)

// An MXFP4 block has 32 weights of 4 bits, and a byte for their exponent.
const mxfp4Codes, mxfp4Block = 16, 17

// JoinMXFP4 replaces each pair of NAME_blocks and NAME_scales with NAME, in GGUF's blocks. As when
// transformers unpacks it, its shape is [experts, inputs, outputs].
func (all Tensors) JoinMXFP4() error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		base, packed := strings.CutSuffix(name, "_blocks")
		if !packed {
			continue
		}
		codes, scales := all[name], all[base+"_scales"]
		if scales == nil || all[base] != nil || codes.Type != "U8" || scales.Type != "U8" || len(scales.Shape) != 3 ||
			!slices.Equal(codes.Shape, append(slices.Clone(scales.Shape), mxfp4Codes)) {
			return fmt.Errorf("tensor %q must be U8 of [experts, outputs, blocks, 16], beside U8 scales for its blocks and no unpacked copy", codes.Name)
		}
		delete(all, name)
		delete(all, base+"_scales")
		all[base] = &Tensor{
			Name: codes.Name, File: codes.File, Type: kernels.MXFP4.String(), Transposed: true,
			Shape: []uint64{scales.Shape[0], scales.Shape[2] * 2 * mxfp4Codes, scales.Shape[1]},
			Data:  io.NewSectionReader(mxfp4{codes.Data, scales.Data}, 0, scales.Data.Size()*mxfp4Block),
		}
	}
	return nil
}

// An mxfp4 has neighbouring weights in a byte, where GGUF has those that are half a block apart.
type mxfp4 struct{ codes, scales io.ReaderAt }

func (m mxfp4) ReadAt(out []byte, offset int64) (int, error) {
	first, skip := offset/mxfp4Block, int(offset%mxfp4Block)
	count := (skip + len(out) + mxfp4Block - 1) / mxfp4Block
	codes, scales, blocks := make([]byte, count*mxfp4Codes), make([]byte, count), make([]byte, 0, count*mxfp4Block)
	if n, err := m.codes.ReadAt(codes, first*mxfp4Codes); n < len(codes) {
		return 0, err
	}
	if n, err := m.scales.ReadAt(scales, first); n < len(scales) {
		return 0, err
	}
	for i, scale := range scales {
		blocks = append(blocks, scale)
		own := codes[i*mxfp4Codes:][:mxfp4Codes]
		for j, low := range own[:mxfp4Codes/2] {
			high := own[mxfp4Codes/2+j]
			blocks = append(blocks, low&15|high<<4, low>>4|high&0xF0)
		}
	}
	return copy(out, blocks[skip:]), nil
}
