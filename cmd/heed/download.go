package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/heed/heed/models/hub"
)

// minBarSize is the size below which a file is there before a bar could be read.
const minBarSize = 100_000

func barsDisabled() bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_DISABLE_PROGRESS_BARS")))
}

// A downloadBar draws the progress of one large file after another.
type downloadBar struct {
	out  io.Writer
	file string
	bar  *progressbar.ProgressBar
}

func (d *downloadBar) show(p hub.Progress) {
	if p.Wait > 0 {
		fmt.Fprintf(d.out, "The Hub asks for a wait of %v.\n", p.Wait.Round(time.Second))
	}
	if p.Size < minBarSize {
		return
	}
	if p.File != d.file {
		d.file, d.bar = p.File, progressbar.NewOptions64(p.Size,
			progressbar.OptionSetWriter(d.out), progressbar.OptionSetDescription(fmt.Sprintf("%q", p.File)),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(time.Second/5), progressbar.OptionOnCompletion(func() { fmt.Fprintln(d.out) }))
	}
	_ = d.bar.Set64(min(p.Done, p.Size)) // a bar that cannot be drawn stops nothing
}
