"""ggml, through ggml_peer.c: flash_attn_ext, mul_mat with soft_max, and the plain operators."""

import ctypes
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
from ml_dtypes import bfloat16

from formats import Q4_0, Q4_K, Q8_0, VALUES, Array
from workloads import NORM_EPSILON, Formulation, Inputs, Workload, empty, packed, tilings

ROOT = Path(os.environ["PEERS_ENV"])
GGML_TYPES = {"f4": 0, "f2": 1, Q4_0: 2, Q8_0: 8, Q4_K: 12, "i4": 26, bfloat16: 30}
TYPES = {np.dtype(dtype): code for dtype, code in GGML_TYPES.items()}
Argument: TypeAlias = Array | float | int | None
Step = tuple[str, list[Argument], Array]  # a function of ggml_peer.c, its arguments, its output


def load_ggml() -> str:
    """Loads the library, which is built for this processor, and describes it."""
    ctypes.CDLL(str(ROOT / "ggml/libggml-base.so"), ctypes.RTLD_GLOBAL)
    cpu = ctypes.CDLL(str(ROOT / "ggml/libggml-cpu.so"), ctypes.RTLD_GLOBAL)
    features = (f for f in ("avx2", "avx512", "llamafile") if getattr(cpu, f"ggml_cpu_has_{f}")())
    return " ".join(["ggml", *features])


VERSION = load_ggml()
LIB = ctypes.CDLL(str(ROOT / "ggml_peer.so"))


def pointer(function: str, *args: object) -> ctypes.c_void_p:
    call = LIB[f"peer_{function}"]
    call.restype = ctypes.c_void_p
    return ctypes.c_void_p(call(*args))


def convert(a: Argument) -> object:
    if isinstance(a, np.ndarray):
        assert a.flags.c_contiguous
        *outer, width = (1, 1, *a.shape)[-3:]
        shape = (ctypes.c_int64 * 3)(*outer, width * VALUES.get(a.dtype, 1))
        return pointer("input", a.ctypes, TYPES[a.dtype], shape)
    return ctypes.c_float(a) if isinstance(a, float) else a


def build(threads: int, name: str, steps: list[Step], result: Callable[[], Array]) -> Formulation:
    LIB.peer_begin(threads)
    for function, args, out in steps:
        LIB.peer_output(pointer(function, *map(convert, args)), out.ctypes)
    LIB.peer_allocate.restype = ctypes.c_bool
    if not LIB.peer_allocate():
        raise MemoryError(name)

    def call(keep_alive: object = steps) -> None:
        LIB.peer_compute()

    return Formulation(name, call, result)


def attention(w: Workload, x: Inputs, threads: int) -> Iterator[Formulation]:
    for name, tiles, result in tilings(w, x, np.float16):
        steps: list[Step] = [
            ("attention_blocks", [t.q, t.k, t.v, t.mask, w.scale], t.out)
            if t.v.dtype in VALUES
            else ("attention", [t.q, t.k, packed(t.v.mT), t.mask, w.scale], t.out)
            for t in tiles
        ]
        yield build(threads, f"mul_mat-{name}", steps, result)
        if name == "tiled" and w.causal:
            steps = [("flash", [t.q, t.k, t.v, t.mask, w.scale], t.out) for t in tiles]
            yield build(threads, "flash-tiled", steps, result)
    if not w.causal:
        out = empty((w.queries, w.heads, w.dim))
        steps = [("flash", [x["q"], x["k"], x["v"], None, w.scale], out)]
        yield build(threads, "flash", steps, lambda: out.swapaxes(0, 1))


def matmuls(w: Workload, x: Inputs, threads: int) -> Iterator[Formulation]:
    for function in ("matmul", "matmul_repacked"):
        out = empty((w.matrices, w.rows, w.cols))
        steps: list[Step] = [(function, [a, b], y) for a, b, y in zip(x["x"], x["w"], out)]
        yield build(threads, function, steps, out.view)
        if w.weights == "q8_0":  # ggml repacks it only on Arm
            break


def formulations(w: Workload, x: Inputs, threads: int) -> Iterator[Formulation]:
    args: list[Argument] = [*x.values()]
    out = empty((w.rows, w.cols) if w.cols else next(iter(x.values())).shape)
    match w.op:
        case "attention":
            yield from attention(w, x, threads)
            return
        case "matmuls":
            yield from matmuls(w, x, threads)
            return
        case "xl":
            r = packed(np.pad(x["r"], ((0, 0), (0, 4), (0, 0))))  # mul_mat likes rows in fours
            mask = packed(w.mask(range(w.queries), range(w.keys)))
            args = [x["q"], x["k"], packed(x["v"].mT), r, x["u_bias"], x["v_bias"], mask, w.scale]
        case "rope":
            args = [x["x"], np.arange(w.rows, dtype=np.int32)]
        case "localmax":
            args.append(w.window)
        case "segmax":
            args = [x["x"].reshape(w.segments, -1, w.cols)]
        case "layernorm":
            args.append(NORM_EPSILON)
    yield build(threads, w.op, [(w.op, args, out)], lambda: out)
