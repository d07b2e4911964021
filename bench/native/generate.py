"""Prints llama.cpp's tokens a second on a GGUF file: reading a prompt, and generating after it."""

import argparse
import time
from pathlib import Path

from llama_cpp import Llama

PROMPT_TOKENS, NEW_TOKENS = 512, 64


def rates(model: Llama) -> tuple[float, float]:
    """Feeds made-up tokens, so that nothing but the model is timed."""
    tokens = [i * 31 % model.n_vocab() for i in range(PROMPT_TOKENS + NEW_TOKENS)]
    model.reset()
    start = time.perf_counter()
    model.eval(tokens[:PROMPT_TOKENS])
    read = time.perf_counter()
    for token in tokens[PROMPT_TOKENS:]:
        model.eval([token])
    return PROMPT_TOKENS / (read - start), NEW_TOKENS / (time.perf_counter() - read)


def main() -> None:
    parser = argparse.ArgumentParser(prog="run generate", description=__doc__)
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    parser.add_argument("--rounds", type=int, default=2, metavar="N", help="default: %(default)s")
    parser.add_argument("model", type=Path, metavar="FILE.gguf")
    args = parser.parse_args()
    if min(args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    if not args.model.is_file():
        parser.error(f"{args.model} is not a file")

    print("model\tattention\tthreads\tprompt_tok_s\tgenerate_tok_s", flush=True)
    for name, flash in ("flash", True), ("mul_mat", False):
        model = Llama(
            str(args.model),
            n_ctx=2 * PROMPT_TOKENS,
            n_batch=PROMPT_TOKENS,
            n_ubatch=PROMPT_TOKENS,
            n_threads=args.threads,
            n_threads_batch=args.threads,
            flash_attn=flash,
            verbose=False,
        )
        model.eval([1] * 8)  # brings the weights in
        prompt, new = map(max, zip(*(rates(model) for _ in range(args.rounds)), strict=True))
        print(f"{args.model.name}\t{name}\t{args.threads}\t{prompt:.2f}\t{new:.2f}", flush=True)
        model.close()


if __name__ == "__main__":
    main()
