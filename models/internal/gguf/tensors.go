package gguf

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/files"
)

// rename returns the tensors under the names, and with the rows in the order, that a folder has.
func (t *Translation) rename() files.Tensors {
	tensors := files.Tensors{}
	for _, stored := range slices.Sorted(maps.Keys(t.stored)) {
		tensor, part := t.stored[stored], strings.Split(stored, ".")
		switch {
		case len(part) == 2 && part[0] != "blk" && t.Names[part[0]] != "":
			tensors[t.Names[part[0]]+"."+part[1]] = tensor
		case len(part) == 4 && part[0] == "blk" && t.Names["."+part[2]] != "":
			tensors[strings.Join([]string{t.Names["blk"], part[1], t.Names["."+part[2]], part[3]}, ".")] = tensor
			if t.Permuted && (part[2] == "attn_q" || part[2] == "attn_k") {
				unpermute(tensor, t.HeadSize)
			}
		default:
			t.fail(files.Unsupportedf("tensor %.80q is not one that heed knows in this architecture", stored))
		}
	}
	return tensors
}

// unpermute puts the even rows of each head before its odd ones. A head size that does not fit is left
// for the check of the tensor's shape to name.
func unpermute(t *files.Tensor, headSize int64) {
	if rows := int64(t.Shape[0]); headSize > 0 && headSize%2 == 0 && rows%headSize == 0 {
		t.Data = io.NewSectionReader(halves{t.Data, t.Data.Size() / rows, headSize}, 0, t.Data.Size())
	}
}

type halves struct {
	interleaved       io.ReaderAt
	rowSize, headSize int64
}

func (h halves) ReadAt(out []byte, offset int64) (done int, err error) {
	for done < len(out) && err == nil {
		row, within := (offset+int64(done))/h.rowSize, (offset+int64(done))%h.rowSize
		head, pair, half := row/h.headSize, row%(h.headSize/2), row%h.headSize/(h.headSize/2)
		n := int(min(h.rowSize-within, int64(len(out)-done)))
		n, err = h.interleaved.ReadAt(out[done:done+n], (head*h.headSize+2*pair+half)*h.rowSize+within)
		done += n
	}
	return done, err
}
