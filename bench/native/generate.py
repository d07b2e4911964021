"""Prints llama.cpp's tokens a second on a GGUF file: reading prompts, and generating after them."""

import argparse
import logging
import sys
import time
from pathlib import Path
from typing import Any

import llama_cpp as llama

PROMPT_TOKENS, NEW_TOKENS = 512, 64
ATTENTION = {
    "flash": llama.LLAMA_FLASH_ATTN_TYPE_ENABLED,
    "mul_mat": llama.LLAMA_FLASH_ATTN_TYPE_DISABLED,
}


def new_context(model: Any, attention: str, streams: int, threads: int) -> Any:
    settings = llama.llama_context_default_params()
    settings.n_seq_max, settings.n_ctx = streams, 2 * PROMPT_TOKENS * streams
    settings.n_batch = settings.n_ubatch = PROMPT_TOKENS
    settings.n_threads = settings.n_threads_batch = threads
    settings.flash_attn_type = ATTENTION[attention]
    return llama.llama_init_from_model(model, settings) or sys.exit("llama.cpp made no context")


def feed(context: Any, words: int, streams: range, positions: range) -> None:
    """Gives each stream made-up tokens, so that nothing but the model is timed."""
    batch = llama.llama_batch_init(len(streams) * len(positions), 0, 1)
    for stream in streams:
        for position in positions:
            i, batch.n_tokens = batch.n_tokens, batch.n_tokens + 1
            batch.token[i] = (stream * PROMPT_TOKENS + position) * 31 % words
            batch.pos[i], batch.logits[i] = position, position == positions[-1]
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, stream
    if llama.llama_decode(context, batch):
        sys.exit("llama.cpp failed to decode")
    llama.llama_batch_free(batch)


def rates(context: Any, words: int, streams: int) -> tuple[float, float]:
    llama.llama_memory_clear(llama.llama_get_memory(context), True)
    start = time.perf_counter()
    for stream in range(streams):
        feed(context, words, range(stream, stream + 1), range(PROMPT_TOKENS))
    read = time.perf_counter()
    for position in range(PROMPT_TOKENS, PROMPT_TOKENS + NEW_TOKENS):
        feed(context, words, range(streams), range(position, position + 1))
    written = time.perf_counter()
    return streams * PROMPT_TOKENS / (read - start), streams * NEW_TOKENS / (written - read)


def main() -> None:
    parser = argparse.ArgumentParser(prog="run generate", description=__doc__)
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    parser.add_argument("--streams", type=int, default=1, metavar="N", help="texts at once")
    parser.add_argument("--rounds", type=int, default=2, metavar="N", help="default: %(default)s")
    parser.add_argument("model", type=Path, metavar="FILE.gguf")
    args = parser.parse_args()
    if min(args.threads, args.streams, args.rounds) < 1:
        parser.error("--threads, --streams and --rounds must be at least 1")
    if not args.model.is_file():
        parser.error(f"{args.model} is not a file")

    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(args.model), llama.llama_model_default_params())
    if not model:
        parser.error(f"llama.cpp cannot load {args.model}")
    words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    print("model\tattention\tthreads\tprompt_tok_s\tgenerate_tok_s", flush=True)
    for name in ATTENTION:
        context = new_context(model, name, args.streams, args.threads)
        feed(context, words, range(1), range(8))  # brings the weights in
        rounds = [rates(context, words, args.streams) for _ in range(args.rounds)]
        prompt, new = map(max, zip(*rounds, strict=True))
        print(f"{args.model.name}\t{name}\t{args.threads}\t{prompt:.2f}\t{new:.2f}", flush=True)
        llama.llama_free(context)


if __name__ == "__main__":
    main()
