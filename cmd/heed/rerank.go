package main

import (
	"bufio"
	"flag"
	"fmt"

	"github.com/heed/heed/models"
)

var rerankCommand = command{
	name:      "rerank",
	arguments: "QUERY [DOCUMENT...]",
	summary:   "order documents by how well they answer a query",
	help: `Prints the documents best first, as tab-separated lines: which document it is, its score,
and its text in quotes. Each argument after the query is a document or, without any, each
row of standard input.

  heed rerank -model hf:cross-encoder/ms-marco-MiniLM-L6-v2 "Who wrote Emma?" < passages.txt`,
	define: func(flags *flag.FlagSet) action {
		model := defineModelFlags(flags).withTextOptions(true, truncateUsage)
		top := flags.Int("top", 0, "print only the best `N`; 0 means all")
		return func(std streams, args []string) error { return rerank(std, args, model, *top) }
	},
}

func rerank(std streams, args []string, flags *modelFlags, top int) error {
	switch {
	case len(args) == 0:
		return usagef("the query is required")
	case top < 0:
		return usagef("-top is %d, but must be 0 (for all) or more", top)
	}
	model, _, err := flags.open(std, models.Ranking)
	if err != nil {
		return err
	}
	query, err := readText(std, args[:1])
	if err != nil {
		return fmt.Errorf("the query: %w", err)
	}
	documents, err := readTexts(std, args[1:], flags.rows)
	if err != nil {
		return err
	}
	ranks, err := model.Rerank(query, documents, flags.options())
	if err != nil {
		return err
	}
	if top > 0 {
		ranks = ranks[:min(top, len(ranks))]
	}
	out := bufio.NewWriter(std.out)
	for _, rank := range ranks {
		fmt.Fprintf(out, "%d\t%.6f\t%q\n", rank.Index+1, rank.Score, documents[rank.Index])
	}
	return flags.finish(std, out)
}
