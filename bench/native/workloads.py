"""The workloads: their inputs, their float64 definitions, and what the peers share."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from formats import BLOCKS, VALUES, Array, decode, randomise

Inputs = dict[str, Array]

ROPE_BASE = 10000.0
NORM_EPSILON = 1e-5
TILE_ROWS = 512


@dataclass(frozen=True)
class Workload:
    """One entry of workloads.json."""

    op: str
    bytes: int  # every input read once and the output written once
    flops: int = 0  # of the matrix products, over unmasked query-key pairs only
    heads: int = 0
    kv_heads: int = 0
    queries: int = 0  # they stand at the last positions of the keys
    keys: int = 0
    dim: int = 0
    causal: bool = False
    window: int = 0  # includes the token itself
    kv_dtype: str = "float32"
    rows: int = 0
    cols: int = 0
    segments: int = 0
    matrices: int = 1  # each multiplies rows of its own
    weights: str = "float32"
    peers: Sequence[str] = ()  # those that have the operation, if not all do
    tolerance: float = 1e-4  # largest error in a row, over the row's largest magnitude

    @property
    def scale(self) -> float:
        return 1 / math.sqrt(self.dim)

    @property
    def group(self) -> int:
        return self.heads // self.kv_heads

    def visible(self, query: int) -> range:
        """Returns the keys that a query attends to."""
        stop = self.keys - self.queries + query + 1 if self.causal else self.keys
        return range(max(0, stop - self.window) if self.window else 0, stop)

    def mask(self, queries: range, keys: range, dtype: DTypeLike = np.float32) -> Array:
        """Returns the additive mask for a block of queries and keys."""
        mask = np.full((len(queries), len(keys)), -np.inf, dtype)
        for row, seen in zip(mask, map(self.visible, queries)):
            row[seen.start - keys.start : seen.stop - keys.start] = 0
        return mask


class Formulation(NamedTuple):
    """One way for a peer to compute a workload, valid until the peer yields the next."""

    name: str
    call: Callable[[], object]  # what is timed
    result: Callable[[], Array]  # the output, heads outermost for attention


def load(name: str) -> Workload:
    return Workload(**json.loads(Path(__file__).with_name("workloads.json").read_text())[name])


def empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Returns an array of NaNs that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.full(size + 64, 0xFF, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def packed(a: Array, dtype: DTypeLike | None = None) -> Array:
    """Returns a contiguous copy that starts on a cache line."""
    copy = empty(a.shape, dtype or a.dtype)
    copy[...] = a
    return copy


def inputs(w: Workload) -> Inputs:
    """Returns standard normal inputs, the same on every run."""
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> Array:
        return rng.standard_normal(dtype=np.float32, out=empty(shape))

    def stored(dtype: str, *shape: int) -> Array:
        if (block := BLOCKS.get(dtype)) is not None:
            return randomise(empty((*shape[:-1], shape[-1] // VALUES[block]), block), rng)
        return packed(normal(*shape), bfloat16 if dtype == "bfloat16" else dtype)

    match w.op:
        case "attention" | "xl" | "train":
            x = {"q": normal(w.heads, w.queries, w.dim)}
            x |= {n: stored(w.kv_dtype, w.kv_heads, w.keys, w.dim) for n in "kv"}
            if w.op == "train":
                x["dout"] = normal(w.heads, w.queries, w.dim)
            if w.op == "xl":  # r holds the projected distances keys-1, ..., 1, 0
                x |= {n: normal(w.heads, 1, w.dim) for n in ("u_bias", "v_bias")}
                x["r"] = normal(w.heads, w.keys, w.dim)
            return x
        case "rope":
            angle = np.outer(range(w.rows), ROPE_BASE ** (-np.arange(0, w.dim, 2) / w.dim))
            cos, sin = packed(np.cos(angle), "f4"), packed(np.sin(angle), "f4")
            return {"x": normal(w.rows, w.heads, w.dim), "cos": cos, "sin": sin}
        case "linear" if w.weights == "int8":
            a, weight = normal(w.rows, w.dim), normal(w.cols, w.dim)
            scale = np.abs(weight).max(1) / 127
            codes = packed(np.rint(weight / scale[:, None]), "i1")
            return {"x": a, "w": codes, "b": normal(w.cols), "scale": scale}
        case "linear":
            a = normal(w.rows, w.dim)
            return {"x": a, "w": stored(w.weights, w.cols, w.dim), "b": normal(w.cols)}
        case "matmuls":
            a = normal(w.matrices, w.rows, w.dim)
            return {"x": a, "w": stored(w.weights, w.matrices, w.cols, w.dim)}
        case "delta":
            x = {name: normal(w.rows, w.heads, w.dim) for name in "qkv"}
            x["k"] *= w.dim**-0.5
            gates = normal(2, w.rows, w.heads)
            return x | {"g": -(gates[0] ** 2) / 10, "beta": 0.5 + gates[1].clip(-3, 3) / 8}
        case "layernorm":
            return {"x": normal(w.rows, w.cols), "w": normal(w.cols), "b": normal(w.cols)}
    return {"x": normal(w.rows, w.cols)}


def softmax(a: Array) -> Array:
    e = np.exp(a - a.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def gradients(w: Workload, x: Inputs, head: int, token: int) -> Array:
    """Returns a token's out, dq, dk and dv side by side; the last two are its KV head's."""
    kv_head, member = divmod(head, w.group)
    queries = [i for i in range(w.queries) if token in w.visible(i)]
    rows = range(queries[0], queries[-1] + 1)
    keys = range(w.visible(rows[0]).start, w.visible(rows[-1]).stop)
    q, dout = (decode(np.split(x[n], w.kv_heads)[kv_head][:, rows]) for n in ("q", "dout"))
    k, v = (decode(x[n][kv_head, keys]) for n in "kv")
    p = softmax(q * w.scale @ k.T + w.mask(rows, keys))
    out = p @ v
    ds = p * (dout @ v.T - (dout * out).sum(-1, keepdims=True))
    i, j = rows.index(token), keys.index(token)
    dq, dk = ds[member, i] @ k * w.scale, np.tensordot(ds[..., j], q) * w.scale
    return np.hstack([out[member, i], dq, dk, np.tensordot(p[..., j], dout)])


def delta_rule(w: Workload, x: Inputs, token: int) -> Array:
    state = np.zeros((w.heads, w.dim, w.dim))
    for k, v, g, beta in zip(*(x[n][: token + 1, :, None] for n in ("k", "v", "g", "beta"))):
        state *= np.exp(g)[..., None]
        state += k.swapaxes(1, 2) * (beta[..., None] * (v - k @ state))
    return np.ravel(x["q"][token, :, None] @ state * w.dim**-0.5)


def reference(w: Workload, x: Inputs, row: int) -> Array:
    """Returns one row of the output in float64."""
    if w.op == "train":
        return gradients(w, x, *divmod(row, w.queries))
    if w.op == "delta":
        return delta_rule(w, x, row)
    if w.op == "matmuls":
        matrix, i = divmod(row, w.rows)
        return np.hstack(
            [decode(part) @ x["x"][matrix, i] for part in np.split(x["w"][matrix], 64)]
        )
    if w.op in ("attention", "xl"):
        head, i = divmod(row, w.queries)
        seen = w.visible(i)
        q = x["q"][head, i].astype("f8")
        k, v = (decode(x[n][head // w.group, seen.start : seen.stop]) for n in "kv")
        if w.op == "xl":
            r = x["r"][head, -len(seen) :]
            score = k @ (q + x["u_bias"][head, 0]) + r @ (q + x["v_bias"][head, 0])
        else:
            score = k @ q
        return softmax(score * w.scale) @ v
    a = x["x"][row].astype("f8")
    match w.op:
        case "softmax":
            return softmax(a)
        case "rope":
            (lo, hi), cos, sin = np.hsplit(a, 2), x["cos"][row], x["sin"][row]
            return np.hstack([lo * cos - hi * sin, hi * cos + lo * sin]).ravel()
        case "localmax":
            return x["x"][max(0, row - w.window // 2) : row + w.window // 2 + 1].max(0)
        case "segmax":
            return np.split(x["x"], w.segments)[row * w.segments // w.rows].max(0)
        case "linear":
            return decode(x["w"]) @ a * x.get("scale", 1) + x["b"]
        case "layernorm":
            return (a - a.mean()) / np.sqrt(a.var() + NORM_EPSILON) * x["w"] + x["b"]
        case "gelu":
            return np.array([t * (1 + math.erf(t / math.sqrt(2))) / 2 for t in a])
    raise ValueError(f"unknown op {w.op}")


def checker(w: Workload, x: Inputs) -> Callable[[Array], float]:
    """Returns a function giving an output's error on the first, last and ten random rows."""
    count = w.matrices * w.rows or w.heads * w.queries
    rows = sorted({0, count - 1, *np.random.default_rng(1).integers(count, size=10).tolist()})
    want = np.array([reference(w, x, row) for row in rows])
    size = np.abs(want).max(1, keepdims=True)
    return lambda got: float((np.abs(got.reshape(count, -1)[rows] - want) / size).max())


class Tile(NamedTuple):
    """A dense attention problem; all but the mask are [heads, rows, dim]."""

    q: Array
    k: Array
    v: Array
    mask: Array | None
    out: Array


class Tiling(NamedTuple):
    name: str
    tiles: list[Tile]
    result: Callable[[], Array]


def tilings(w: Workload, x: Inputs, mask_dtype: DTypeLike = np.float32) -> Iterator[Tiling]:
    """Recasts attention so that a peer reads shared K and V once and skips masked blocks.

    Query heads that share a KV head become rows. "grouped" is then one batched problem;
    "tiled" is one problem per KV head and block of queries, with only the keys it can see.
    """
    by_head = x["q"].reshape(w.kv_heads, w.group, w.queries, w.dim)
    q = packed(by_head.swapaxes(1, 2)).reshape(w.kv_heads, -1, w.dim)
    out = empty(q.shape)

    def result() -> Array:
        got = out.reshape(w.kv_heads, w.queries, w.group, w.dim).swapaxes(1, 2).copy()
        out.fill(np.nan)  # so that no formulation passes on the work of the last
        return got

    if not w.causal:
        yield Tiling("grouped", [Tile(q, x["k"], x["v"], None, out)], result)
    tiles: list[Tile] = []
    masks: dict[int, Array] = {}
    step = TILE_ROWS // w.group
    for head in range(w.kv_heads):
        for start in range(0, w.queries, step):
            block = range(start, min(start + step, w.queries))
            keys = range(w.visible(block[0]).start, w.visible(block[-1]).stop)
            if w.causal and len(keys) not in masks:
                masks[len(keys)] = packed(w.mask(block, keys, mask_dtype).repeat(w.group, 0))
            qs = np.s_[head : head + 1, block.start * w.group : block.stop * w.group]
            ks = np.s_[head : head + 1, keys.start : keys.stop]
            tiles.append(Tile(q[qs], x["k"][ks], x["v"][ks], masks.get(len(keys)), out[qs]))
    yield Tiling("tiled", tiles, result)
