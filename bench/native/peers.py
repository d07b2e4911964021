"""Times the peers on the workloads, each in a process of its own."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PEERS = ("torch", "ort", "ggml")


def environment(threads: int, isa: str) -> dict[str, str]:
    """Returns the settings under which the peers are timed."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    env |= {
        "OMP_NUM_THREADS": str(threads),
        # Keep freed memory, so that temporaries cost no page faults.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
        # Give the inputs the same kind of pages as a Go slice gets.
        "NUMPY_MADVISE_HUGEPAGE": "0",
    }
    if isa == "avx2":
        env |= {
            "ATEN_CPU_CAPABILITY": "avx2",
            "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
            "ONEDNN_MAX_CPU_ISA": "AVX2",
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        }
    return env


def main() -> int:
    known = json.loads((HERE / "workloads.json").read_text())
    parser = argparse.ArgumentParser(prog="run kernels", epilog="workloads: " + " ".join(known))
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
    parser.add_argument("--isa", choices=("native", "avx2"), default="native")
    parser.add_argument("--limits", action="store_true", help="print the machine's peak rates")
    parser.add_argument("--verbose", action="store_true", help="log every formulation to stderr")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    args = parser.parse_intermixed_args()

    if args.limits:
        env = os.environ | {"OMP_PROC_BIND": "true"}
        return subprocess.run([Path(env["PEERS_ENV"], "limits")], env=env, check=False).returncode
    peers = args.peers.split(",")
    if unknown := (set(peers) - set(PEERS)) | (set(args.workloads) - set(known)):
        parser.error("unknown peer or workload: " + " ".join(map(repr, sorted(unknown))))
    if args.threads < 1:
        parser.error("--threads must be at least 1")

    print("workload\tpeer\tthreads\tmedian_ms\tmin_ms", flush=True)
    failed = False
    for peer in peers:
        names = [n for n in args.workloads or known if peer in known[n].get("peers", PEERS)]
        if not names:
            continue
        if peer != "torch" and args.isa != "native":
            print(f"{peer} skipped: it has no switch for the instruction set", file=sys.stderr)
            continue
        command = [sys.executable, "-B", "-E", "-s", str(HERE / "measure.py"), peer]
        command += [str(args.threads), str(int(args.verbose)), *names]
        env = environment(args.threads, args.isa)
        if status := subprocess.run(command, env=env, check=False).returncode:
            print(f"{peer} failed with status {status}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
