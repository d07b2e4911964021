"""Prints llama.cpp's tokens a second on a GGUF file: reading a prompt, and generating after it."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

LOOPBACK = "127.0.0.1"
PROMPT_TOKENS, NEW_TOKENS = 512, 64
COMMIT = 2  # ollama's llm.LoadOperationCommit


def post(port: int, path: str, **body: object) -> dict[str, Any]:
    """Returns the last of the JSON lines that the runner answers with."""
    with closing(HTTPConnection(LOOPBACK, port)) as connection:
        connection.request("POST", path, json.dumps(body))
        return dict(json.loads(connection.getresponse().read().splitlines()[-1]))


@contextmanager
def runner(model: Path) -> Iterator[int]:
    """Starts ollama's llama.cpp runner, without ollama's server, and yields its port."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    root = Path(os.environ["PEERS_ENV"], "ggml")
    libraries = str(root / "lib/ollama")
    env = {"OLLAMA_NO_CLOUD": "1", "OLLAMA_LIBRARY_PATH": libraries, "LD_LIBRARY_PATH": libraries}
    command = [str(root / "bin/ollama"), "runner", "--model", str(model), "--port", str(port)]
    with tempfile.TemporaryDirectory() as home, open(f"{home}/log", "w") as file:
        log = Path(file.name)
        process = subprocess.Popen(command, env=env | {"HOME": home}, stdout=file, stderr=file)
        try:
            while process.poll() is None and b"listening" not in log.read_bytes():
                time.sleep(0.05)
            if process.poll() is not None:
                raise OSError("it did not start")
            yield port
        except (OSError, HTTPException, ValueError, LookupError) as error:
            sys.exit(f"{log.read_text(errors='replace')}\nthe runner failed: {error!r}")
        finally:
            process.kill()
            process.wait()


def rates(model: Path, threads: int, flash: bool, rounds: int) -> Iterator[tuple[float, float]]:
    """Yields the two rates for each round."""
    with runner(model) as port:
        sizes = {"Parallel": 1, "BatchSize": PROMPT_TOKENS, "KvSize": 2 * PROMPT_TOKENS}
        post(
            port, "/load", Operation=COMMIT, NumThreads=threads, FlashAttention=int(flash), **sizes
        )

        def complete(letter: str, words: int, new: int) -> dict[str, Any]:
            options = {"num_predict": new, "top_k": 1, "temperature": 0, "repeat_penalty": 1}
            return post(port, "/completion", Prompt=" ".join(letter * words), Options=options)

        added = complete("a", 8, 1)["prompt_eval_count"] - 8  # also a warm-up
        for i in range(rounds):  # no prompt starts like the last, which is cached
            done = complete("ba"[i % 2], PROMPT_TOKENS - added, NEW_TOKENS + 1)
            steps = done["eval_count"] - 1  # the first new token comes with the prompt
            if done["prompt_eval_count"] != PROMPT_TOKENS or steps != NEW_TOKENS:
                print(f"timed {done['prompt_eval_count']} + {steps} tokens", file=sys.stderr)
            prompt = done["prompt_eval_count"] / done["prompt_eval_duration"] * 1e9
            yield prompt, steps and steps / done["eval_duration"] * 1e9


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
        prompt, new = map(max, zip(*rates(args.model, args.threads, flash, args.rounds)))
        print(f"{args.model.name}\t{name}\t{args.threads}\t{prompt:.1f}\t{new:.1f}", flush=True)


if __name__ == "__main__":
    main()
