package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/serve"
)

const keyVariable = "HEED_API_KEY"

var serveCommand = command{
	name:    "serve",
	summary: "answer requests in OpenAI's protocol",
	help: `Serves chat, completions, embeddings, reranking and transcription over HTTP, for each -model
given. A reply is the same under any load. Beyond the loopback address it needs an API key,
or -no-api-key. SIGTERM or an interrupt lets the replies in progress finish; a second ends them.

  heed serve -model hf:HuggingFaceTB/SmolLM2-135M-Instruct -quantize q8_0`,
	define: func(flags *flag.FlagSet) action {
		s := server{modelFlags: defineModelFlags(flags), cache: defineCacheFlag(flags), guessing: defineGuessingFlags(flags)}
		flags.Lookup("model").Value = &s.paths
		flags.Lookup("model").Usage += "; it may be given several times"
		flags.Var(&s.names, "name", "the `NAME` that requests give, for each -model in turn; by default what -model says")
		flags.StringVar(&s.address, "addr", "127.0.0.1:8080", "listen at `HOST:PORT`")
		flags.StringVar(&s.APIKey, "api-key", "", "require this `KEY` of clients; $"+keyVariable+" does so too, and other users cannot see that")
		flags.BoolVar(&s.open, "no-api-key", false, "serve anyone who can reach an address other than the loopback one")
		flags.Var((*texts)(&s.Hosts), "host", "also answer requests without a key whose Host is this `NAME`; it may be given several times")
		flags.IntVar(&s.memory, "memory", 4096, "keep each model's cache within `MIB` mebibytes")
		flags.IntVar(&s.replies, "replies", 64, "write up to `N` replies at once for each model")
		flags.IntVar(&s.MaxRequests, "queue", 256, "refuse requests while `N` are running or waiting")
		return s.run
	},
}

// texts are the values of a flag that may be given several times.
type texts []string

func (t *texts) String() string { return "" }

func (t *texts) Set(text string) error {
	*t = append(*t, text)
	return nil
}

type server struct {
	*modelFlags
	serve.Options
	cache           *models.CacheOptions
	guessing        *guessingFlags
	paths, names    texts
	address         string
	open            bool
	memory, replies int
}

func (s *server) settle(args []string) (*net.TCPAddr, error) {
	if len(s.paths) > 0 {
		s.name = s.paths[0]
	}
	s.APIKey = cmp.Or(s.APIKey, os.Getenv(keyVariable))
	address, err := net.ResolveTCPAddr("tcp", s.address)
	switch {
	case len(args) > 0:
		return nil, usagef("there are no arguments, but %q is one", args[0])
	case err != nil:
		return nil, usagef("-addr: %v", err)
	case len(s.names) > len(s.paths):
		return nil, usagef("there are more of -name than of -model")
	case min(s.memory, s.replies, s.MaxRequests) < 1 || s.memory > math.MaxInt>>20:
		return nil, usagef("-memory, -replies and -queue must be 1 or more")
	case s.open && s.APIKey != "":
		return nil, usagef("-no-api-key does not go with -api-key or $%s", keyVariable)
	case !address.IP.IsLoopback() && !s.open && s.APIKey == "":
		return nil, usagef("other machines can reach %s, so it needs $%s, -api-key or -no-api-key", s.address, keyVariable)
	}
	s.cache.MaxBytes = s.memory << 20
	return address, s.check()
}

// loadAll gives the draft model to the first one.
func (s *server) loadAll(std streams) (list []serve.Model, err error) {
	first, err := s.guessing.options(std, s.modelFlags, *s.cache)
	first.MaxReplies = s.replies
	for i := 0; i < len(s.paths) && err == nil; i++ {
		m := serve.Model{Name: s.paths[i], SchedulerOptions: first}
		if i < len(s.names) {
			m.Name = s.names[i]
		}
		m.Model, err = models.Load(s.paths[i], s.loadOptions(std))
		list, first.Draft = append(list, m), nil
	}
	return list, err
}

func (s *server) run(std streams, args []string) error {
	address, err := s.settle(args)
	if err != nil {
		return err
	}
	list, err := s.loadAll(std)
	if err != nil {
		return err
	}
	handler, err := serve.New(list, s.Options)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintf(std.err, "heed serve: listening at http://%s/v1\n", listener.Addr())
	return handler.Serve(ctx, listener)
}
