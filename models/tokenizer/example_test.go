package tokenizer_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/heed/heed/models/tokenizer"
)

func Example() {
	tok, err := tokenizer.Load("../../testdata/tokenizers/byte_level")
	if err != nil {
		log.Fatal(err)
	}
	ids, err := tok.Encode("a sea <mask>")
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range ids {
		token, _ := tok.Token(id)
		fmt.Println(token)
	}
	// Output:
	// <s>
	// a
	// Ġsea
	// <mask>
	// </s>
}

func ExampleStream() {
	tok, err := tokenizer.Load("../../testdata/tokenizers/byte_fallback")
	if err != nil {
		log.Fatal(err)
	}
	ids, err := tok.EncodeBare("the 海") // this vocabulary spells 海 in three bytes
	if err != nil {
		log.Fatal(err)
	}
	stream := tok.NewStream(tokenizer.DecodeOptions{})
	for _, id := range ids {
		text, err := stream.Next(id)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%q ", text)
	}
	fmt.Printf("%q\n", stream.Flush())
	// Output: "the" " " "" "" "海" ""
}

func ExampleTokenizer_TokenizePair() {
	tok, err := tokenizer.Load("../../testdata/tokenizers/bert")
	if err != nil {
		log.Fatal(err)
	}
	query, passage := "the cat", strings.Repeat("[SEP] and more ", 1000)
	e, err := tok.TokenizePair(query, passage, tokenizer.Options{MaxTokens: 512, Truncate: true, Literal: true})
	fmt.Println(len(e.IDs), e.Truncated, err)
	// Output: 512 true <nil>
}
