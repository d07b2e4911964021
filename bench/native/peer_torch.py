"""PyTorch: scaled_dot_product_attention and eager formulations."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from formats import Array
from workloads import NORM_EPSILON, Formulation, Inputs, Tiling, Workload, empty, tilings

VERSION = f"torch {torch.__version__} {torch.backends.cpu.get_cpu_capability()}"


def returning(name: str, call: Callable[[], Tensor]) -> Formulation:
    return Formulation(name, call, lambda: call().contiguous().numpy())


def tensors(tiling: Tiling) -> list[list[Any]]:
    return [[a if a is None else torch.from_numpy(a) for a in t] for t in tiling.tiles]


def each(f: Callable[..., None], tiles: list[list[Any]]) -> None:
    for tile in tiles:
        f(*tile)


def probabilities(w: Workload, q: Tensor, k: Tensor, mask: Tensor | None) -> Tensor:
    score = torch.bmm(q * w.scale, k.float().mT)
    if mask is not None:  # only the two ends of a tile's keys are ever masked
        edge = q.shape[1] // w.group
        score[..., -edge:] += mask[:, -edge:]
        if w.window:
            score[..., :edge] += mask[:, :edge]
    return torch.softmax(score, -1, out=score)


def attention(w: Workload, x: Inputs) -> Iterator[Formulation]:
    def sdpa(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, out: Tensor) -> None:
        out.copy_(F.scaled_dot_product_attention(q.to(k.dtype)[None], k[None], v[None], mask)[0])

    def eager(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, out: Tensor) -> None:
        torch.bmm(probabilities(w, q, k, mask), v.float(), out=out)

    for tiling in tilings(w, x):
        tiles = tensors(tiling)
        for f in (eager, sdpa):
            name = f"{f.__name__}-{tiling.name}"
            yield Formulation(name, partial(each, f, tiles), tiling.result)
    if not w.window:  # a window would need a dense mask, and no work would be skipped
        q, k, v = (torch.from_numpy(x[n])[None] for n in "qkv")
        whole = partial(F.scaled_dot_product_attention, is_causal=w.causal, enable_gqa=True)
        yield returning("sdpa", partial(whole, q.to(k.dtype), k, v))


def train(w: Workload, x: Inputs) -> Iterator[Formulation]:
    """The whole forward pass comes before any of the backward pass, as it must in a model."""
    flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    flash_backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
    grads = {"q": x["dout"], "k": empty(x["k"].shape), "v": empty(x["v"].shape)}

    def side_by_side(out: Array, dq: Array, dk: Array, dv: Array) -> Array:
        shared = [a.repeat(w.group, 0) for a in (dk, dv)]
        return np.concatenate([a.reshape(x["q"].shape) for a in (out, dq, *shared)], -1)

    def eager(tiles: list[list[Any]], grad_tiles: list[list[Any]]) -> None:
        saved = []
        for q, k, v, mask, out in tiles:
            saved.append(probabilities(w, q, k, mask))
            torch.bmm(saved[-1], v, out=out)
        for (q, k, v, _, out), (dout, dk, dv, _, dq) in zip(tiles[::-1], grad_tiles[::-1]):
            p = saved.pop()
            dv.baddbmm_(p.mT, dout)
            ds = torch.bmm(dout, v.mT)
            torch.ops.aten._softmax_backward_data(ds, p, -1, p.dtype, grad_input=ds)
            dq.baddbmm_(ds, k, beta=0, alpha=w.scale)
            dk.baddbmm_(ds.mT, q, alpha=w.scale)

    def fused(tiles: list[list[Any]], grad_tiles: list[list[Any]]) -> None:
        saved = [flash(q[None], k[None], v[None], attn_mask=m) for q, k, v, m, _ in tiles]
        for (q, k, v, m, out), (dout, dk, dv, _, dq), state in zip(tiles, grad_tiles, saved):
            out.copy_(state[0][0])
            d = flash_backward(dout[None], q[None], k[None], v[None], *state, 0, False, attn_mask=m)
            dq.copy_(d[0][0]), dk.add_(d[1][0]), dv.add_(d[2][0])

    def step(f: Callable[..., None], *tiles: list[list[Any]]) -> None:
        grads["k"].fill(0)
        grads["v"].fill(0)
        f(*tiles)

    def result(ahead: Tiling, back: Tiling) -> Array:
        return side_by_side(ahead.result(), back.result(), grads["k"], grads["v"])

    for ahead, back in zip(tilings(w, x), tilings(w, grads)):  # back's output is dq
        for f in (eager, fused):
            yield Formulation(
                f"{f.__name__}-{ahead.name}",
                partial(step, f, tensors(ahead), tensors(back)),
                partial(result, ahead, back),
            )

    def whole() -> list[Tensor]:  # what autograd runs for scaled_dot_product_attention
        state = flash(q, k, v, is_causal=w.causal)
        return [state[0], *flash_backward(dout, q, k, v, *state, 0, w.causal)]

    if not w.window:
        q, k, v, dout = (torch.from_numpy(x[n])[None] for n in (*"qkv", "dout"))
        yield Formulation("sdpa", whole, lambda: side_by_side(*(t[0].numpy() for t in whole())))


def xl(w: Workload, x: Inputs) -> Iterator[Formulation]:
    q, k, v, r, u_bias, v_bias = (torch.from_numpy(x[n]) for n in (*"qkvr", "u_bias", "v_bias"))
    out = torch.from_numpy(empty(x["q"].shape))

    def compute(step: int, mask: Tensor, fused: bool) -> Tensor:
        for start in range(0, w.queries, step):
            rows, n = slice(start, start + step), w.visible(start + step - 1).stop
            content = q[:, rows] + u_bias
            position = torch.bmm((q[:, rows] + v_bias).mul_(w.scale), r[:, -n:].mT)
            shifted = position.as_strided((w.heads, step, n), (step * n, n - 1, 1), step - 1)
            bias = shifted + mask[rows, :n]
            if fused:
                args = content[None], k[None, :, :n], v[None, :, :n], bias[None]
                out[:, rows] = F.scaled_dot_product_attention(*args)[0]
            else:
                bias.baddbmm_(content, k[:, :n].mT, alpha=w.scale)
                out[:, rows] = torch.bmm(torch.softmax(bias, -1, out=bias), v[:, :n])
        return out

    mask = torch.from_numpy(w.mask(range(w.queries), range(w.keys)))
    for step in (128, w.queries):
        for name, fused in (("eager", False), ("sdpa", True)):
            out.fill_(torch.nan)
            yield returning(f"{name}-{step}", partial(compute, step, mask, fused))


def int8_linear(w: Workload, x: Inputs) -> Iterator[Formulation]:
    a, codes, bias, scale = (torch.from_numpy(x[n]) for n in (*"xwb", "scale"))
    zeros = torch.zeros(w.cols, dtype=torch.int64)
    weight = torch._make_per_channel_quantized_tensor(codes, scale.double(), zeros, 0)
    for engine in ("fbgemm", "onednn"):
        torch.backends.quantized.engine = engine
        packed = torch.ops.quantized.linear_prepack(weight, bias)
        for bits in (8, 7):  # without VNNI, activations of 8 bits saturate
            call = partial(torch.ops.quantized.linear_dynamic, a, packed, bits == 7)
            yield returning(f"linear_dynamic-{engine}-{bits}", call)

    def qlinear() -> Tensor:  # the operator that torch.compile lowers to
        low, high = torch.aminmax(a)
        step = max(-low.item(), high.item()) / 127
        qa = torch.quantize_per_tensor(a, step, 128, torch.quint8).int_repr()
        rest: tuple[object, ...] = bias, 1.0, 0, torch.float32, "none", [], ""
        return torch.ops.onednn.qlinear_pointwise(qa, step, 128, packed, scale, zeros, *rest)

    packed = torch.ops.onednn.qlinear_prepack(codes, a.shape)
    yield returning("qlinear_pointwise", qlinear)


def bf16_linear(w: Workload, x: Inputs) -> Iterator[Formulation]:
    a, bias = torch.from_numpy(x["x"]), torch.from_numpy(x["b"]).bfloat16()
    weight = torch.from_numpy(x["w"].view("u2")).view(torch.bfloat16)
    yield returning("linear", lambda: F.linear(a.bfloat16(), weight, bias).float())
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, w.rows)
        onednn = torch.ops.mkldnn._linear_pointwise
        args: tuple[object, ...] = packed, bias, "none", [], ""
        yield returning("onednn-prepacked", lambda: onednn(a.bfloat16(), *args).float())


def delta_rule(x: Inputs) -> Iterator[Formulation]:
    """Times the two forms that transformers runs on a CPU."""
    from transformers.models.qwen3_next import modeling_qwen3_next as model

    args = [torch.from_numpy(x[name])[None] for name in ("q", "k", "v", "g", "beta")]
    state: dict[str, Any] = {"initial_state": None, "output_final_state": True}
    yield returning("chunked", lambda: model.torch_chunk_gated_delta_rule(*args, **state)[0])
    yield returning("recurrent", lambda: model.torch_recurrent_gated_delta_rule(*args, **state)[0])


def rowwise(w: Workload, x: Inputs) -> dict[str, Callable[[], Tensor]]:
    t = {name: torch.from_numpy(a) for name, a in x.items()}
    a = t["x"]
    out = torch.from_numpy(empty((w.rows, w.cols) if w.cols else x["x"].shape))
    match w.op:
        case "softmax":
            return {"softmax": lambda: torch.softmax(a, -1, out=out)}
        case "rope":
            cos, sin = t["cos"][:, None], t["sin"][:, None]
            (lo, hi), (out_lo, out_hi) = a.chunk(2, -1), out.chunk(2, -1)

            def rotate() -> Tensor:
                torch.mul(lo, cos, out=out_lo).addcmul_(hi, sin, value=-1)
                torch.mul(hi, cos, out=out_hi).addcmul_(lo, sin)
                return out

            return {"addcmul": rotate}
        case "localmax":

            def window_of_3() -> Tensor:
                out[0] = a[0]
                torch.maximum(a[:-1], a[1:], out=out[1:])
                torch.maximum(out[:-1], a[1:], out=out[:-1])
                return out

            image = a.view(1, w.rows, 1, w.cols).permute(0, 3, 1, 2)  # channels last
            pool = partial(F.max_pool2d, image, (w.window, 1), 1, (w.window // 2, 0))
            return {"maximum": window_of_3, "max_pool2d": lambda: pool().permute(0, 2, 3, 1)}
        case "segmax":
            source, target = (b.view(w.segments, -1, w.cols) for b in (a, out))
            return {"amax": lambda: target.copy_(source.amax(1, keepdim=True))}
        case "linear":
            weight = torch.ops.mkldnn._reorder_linear_weight(t["w"], w.rows)
            onednn = torch.ops.mkldnn._linear_pointwise
            return {
                "onednn-prepacked": lambda: onednn(a, weight, t["b"], "none", [], ""),
                "addmm": lambda: torch.addmm(t["b"], a, t["w"].T, out=out),
            }
        case "layernorm":
            return {"layer_norm": lambda: F.layer_norm(a, (w.cols,), t["w"], t["b"], NORM_EPSILON)}
        case "gelu":
            return {"gelu": lambda: torch.ops.aten.gelu.out(a, out=out)}
    return {}


def formulations(w: Workload, x: Inputs, threads: int) -> Iterator[Formulation]:
    torch.set_num_threads(threads)
    with torch.inference_mode():
        if w.op == "attention":
            yield from attention(w, x)
        elif w.op == "xl":
            yield from xl(w, x)
        elif w.op == "delta":
            yield from delta_rule(x)
        elif w.op == "train":
            yield from train(w, x)
        elif w.weights == "int8":
            yield from int8_linear(w, x)
        elif w.weights == "bfloat16":
            yield from bf16_linear(w, x)
        else:
            yield from (returning(name, call) for name, call in rowwise(w, x).items())
