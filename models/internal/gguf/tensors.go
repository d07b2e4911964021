package gguf

import (
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/files"
)

// rename returns the tensors under the names, and with the rows in the order, that a folder has.
func (t *Translation) rename() files.Tensors {
	tensors := files.Tensors{}
	for _, stored := range slices.Sorted(maps.Keys(t.stored)) {
		tensor, layer, name := t.stored[stored], "", stored
		if part := strings.SplitN(stored, ".", 3); len(part) == 3 && part[0] == "blk" {
			layer, name = t.Names["blk"]+"."+part[1]+".", "."+part[2]
		}
		switch suffix := path.Ext(name); {
		case t.Names[name] != "" && name != "blk":
			tensors[layer+t.Names[name]] = tensor
		case t.Names[strings.TrimSuffix(name, suffix)] != "" && !strings.HasPrefix(name, "blk"):
			name = strings.TrimSuffix(name, suffix)
			tensors[layer+t.Names[name]+suffix] = tensor
			if t.Permuted && (name == ".attn_q" || name == ".attn_k") {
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
