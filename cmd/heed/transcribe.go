package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/heed/heed/models"
)

var transcribeCommand = command{
	name:      "transcribe",
	arguments: "FILE...",
	summary:   "write down the speech in WAV recordings, with Whisper",
	help: `Prints a tab-separated line for each segment of speech: its start and end in seconds, the
language that is spoken, and its text. With several files, each line begins with the file's
name. The file - is standard input. Progress on a long recording goes to standard error.

  heed transcribe -model hf:openai/whisper-base interview.wav
  ffmpeg -v error -i talk.mp3 -f wav - | heed transcribe -model hf:openai/whisper-base -`,
	define: func(flags *flag.FlagSet) action {
		t := transcription{flags: defineModelFlags(flags)}
		flags.StringVar(&t.Language, "language", "", "the `CODE` of the language that is spoken, such as de; by default it is detected")
		flags.BoolVar(&t.Translate, "translate", false, "write English, whatever is spoken")
		return t.run
	},
}

type transcription struct {
	flags *modelFlags
	models.TranscribeOptions
}

func (t *transcription) run(std streams, files []string) error {
	if len(files) == 0 {
		return usagef("name a WAV file, or - for standard input")
	}
	for _, file := range files { // before a download, or hours on the earlier files
		if _, err := os.Stat(file); err != nil && file != "-" {
			return err
		}
	}
	model, _, err := t.flags.open(std, models.Transcription)
	if err != nil {
		return err
	}
	t.Options = t.flags.options()
	for _, file := range files {
		prefix := ""
		if len(files) > 1 {
			prefix = labelCell(file) + "\t"
		}
		if err := t.print(std, model, file, prefix); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

func (t *transcription) print(std streams, model *models.Model, name, prefix string) error {
	wav := std.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		wav = file
	}
	const between = 2 * time.Minute // of the recording, from one report to the next
	reported := time.Duration(0)
	t.Progress = func(done, total time.Duration) {
		if done-reported < between {
			return
		}
		whole := ""
		if reported = done; total >= done {
			whole = fmt.Sprint(" of ", total.Round(time.Second))
		}
		fmt.Fprintf(std.err, "%s: heard %v%s\n", printable(name), done.Round(time.Second), whole)
	}
	for s, err := range model.Transcribe(wav, t.TranscribeOptions) {
		if text := strings.Join(strings.Fields(s.Text), " "); text != "" {
			_, err = fmt.Fprintf(std.out, "%s%.2f\t%.2f\t%s\t%s\n", prefix, s.Start.Seconds(), s.End.Seconds(), labelCell(s.Language), labelCell(text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
