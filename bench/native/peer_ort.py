"""ONNX Runtime: its fused operators and plain graphs, all run through IO binding."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper, parser

from formats import Q8_0, Array, nibbles
from workloads import NORM_EPSILON, Formulation, Inputs, Workload, empty, packed, tilings

VERSION = f"onnxruntime {ort.__version__}"
Compile = Callable[..., Callable[[], object]]


def compile_graph(
    threads: int, body: str, *feeds: Inputs, outputs: tuple[str, ...] = ("y",), **constants: Array
) -> Callable[[], object]:
    """Returns a call that runs a graph, in ONNX text syntax, on each feed in turn.

    A feed names the buffers of all the inputs and outputs.
    """
    header = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'
    model = parser.parse_model(f"{header} peer () => () {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in constants.items())
    for name, a in feeds[0].items():
        shape = a.shape if len(feeds) == 1 else [None] * a.ndim
        info = helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), shape)
        (model.graph.output if name in outputs else model.graph.input).append(info)
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = len(feeds) == 1  # else every shape gets memory of its own
    options.log_severity_level = 3
    runner = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    bindings = [runner.io_binding() for _ in feeds]
    for binding, feed in zip(bindings, feeds):
        for name, a in feed.items():
            assert a.flags.c_contiguous, name
            bind = binding.bind_output if name in outputs else binding.bind_input
            bind(name, "cpu", 0, a.dtype.type, a.shape, a.ctypes.data)

    def call(keep_alive: object = feeds) -> None:
        for binding in bindings:
            runner.run_with_iobinding(binding)

    return call


def attention(w: Workload, x: Inputs, graph: Compile) -> Iterator[Formulation]:
    for tiling in tilings(w, x):
        body = f"""
            k32 = Cast<to=1>(k)
            v32 = Cast<to=1>(v)
            s = com.microsoft.FusedMatMul<transB=1, alpha={w.scale}>(q, k32)
            {"masked = Add(s, mask) p = Softmax(masked)" if w.causal else "p = Softmax(s)"}
            out = MatMul(p, v32)"""
        feeds = [{n: a for n, a in t._asdict().items() if a is not None} for t in tiling.tiles]
        call = graph(body, *feeds, outputs=("out",))
        yield Formulation(f"MatMul-{tiling.name}", call, tiling.result)
    if w.window and w.keys > 2 * w.window:
        return  # the fused operators would compute every score, masked or not

    dtype = x["k"].dtype
    q, k, v = packed(x["q"], dtype)[None], x["k"][None], x["v"][None]
    if not w.causal:
        q = q.reshape(1, w.kv_heads, -1, w.dim)  # heads that share K and V become rows
    y = empty(q.shape, dtype)
    body = f"y = Attention<is_causal={int(w.causal)}>(q, k, v)"
    yield Formulation("Attention", graph(body, {"q": q, "k": k, "v": v, "y": y}), lambda: y)

    def by_token(a: Array) -> Array:
        return packed(a.swapaxes(1, 2)).reshape(1, a.shape[2], -1)

    def by_head() -> Array:
        return y.reshape(y.shape[1], -1, w.dim).swapaxes(0, 1)

    if not w.causal and dtype == np.float32:
        y = empty(by_token(q).shape)
        body = f"y = com.microsoft.MultiHeadAttention<num_heads={w.kv_heads}>(q, k, v)"
        call = graph(body, {"q": by_token(q), "k": k, "v": v, "y": y})
        yield Formulation("MultiHeadAttention", call, by_head)
    if w.causal or w.queries == 1:
        feed = {n: by_token(x[n][None, :, -w.queries :].astype(dtype)) for n in "qkv"}
        y = empty(feed["q"].shape, dtype)
        feed |= {"y": y, "past_k": k, "past_v": v, "next_k": k, "next_v": v}  # one shared cache
        feed |= {"last": np.array([w.keys - 1], "i4"), "total": np.array([w.keys], "i4")}
        body = f"""y, next_k, next_v = com.microsoft.GroupQueryAttention
            <num_heads={w.heads}, kv_num_heads={w.kv_heads}, local_window_size={w.window or -1}>
            (q, k, v, past_k, past_v, last, total)"""
        call = graph(body, feed, outputs=("y", "next_k", "next_v"))
        yield Formulation("GroupQueryAttention", call, by_head)


def xl(w: Workload, x: Inputs, graph: Compile) -> Iterator[Formulation]:
    # With one spare row in r, the relative shift is a slice of the flattened scores.
    body = f"""
        qu = Add(q, u_bias)
        qv = Add(q, v_bias)
        content = com.microsoft.FusedMatMul<transB=1, alpha={w.scale}>(qu, k)
        position = com.microsoft.FusedMatMul<transB=1, alpha={w.scale}>(qv, r)
        flat = Flatten(position)
        cut = Slice(flat, start, stop, axis)
        shifted = Reshape(cut, shape)
        s = Add(content, shifted)
        masked = Add(s, mask)
        p = Softmax(masked)
        y = MatMul(p, v)"""
    y = empty(x["q"].shape)
    feed = x | {"r": packed(np.pad(x["r"], ((0, 0), (0, 1), (0, 0)))), "y": y}
    call = graph(
        body,
        *({n: a[head : head + 1] for n, a in feed.items()} for head in range(w.heads)),
        start=np.array([w.queries - 1]),
        stop=np.array([w.queries - 1 + w.queries * w.keys]),
        axis=np.array([1]),
        shape=np.array([1, w.queries, w.keys]),
        mask=w.mask(range(w.queries), range(w.keys)),
    )
    yield Formulation("MatMul", call, lambda: y)


def matmuls(w: Workload, x: Inputs, graph: Compile) -> Iterator[Formulation]:
    codes, bits = x["w"]["codes"], 8 if x["w"].dtype == Q8_0 else 4
    op = f"MatMulNBits<K={w.dim}, N={w.cols}, bits={bits}, block_size=32, accuracy_level=4>"
    y = empty((w.matrices, w.rows, w.cols))
    body = ""
    feed: Inputs = {}
    constants: Inputs = {}
    for i in range(w.matrices):
        if bits == 8:  # unsigned, with the zero at 128
            b = codes[i].view("u1") ^ 128
        else:  # neighbours share a byte
            b = nibbles(codes[i])
            b = b[..., ::2] | b[..., 1::2] << 4
        body += f"y{i} = com.microsoft.{op}(x{i}, b{i}, scale{i}) "
        feed |= {f"x{i}": x["x"][i], f"y{i}": y[i]}
        constants |= {f"b{i}": b, f"scale{i}": x["w"]["scale"][i].astype("f4")}
    call = graph(body, feed, outputs=tuple(n for n in feed if n[0] == "y"), **constants)
    yield Formulation("MatMulNBits", call, lambda: y)


def rowwise(w: Workload, x: Inputs, graph: Compile) -> Iterator[Formulation]:
    def form(name: str, body: str, a: Array, **constants: Array) -> Formulation:
        y = empty((w.rows, w.cols) if w.op == "linear" else a.shape)
        return Formulation(name, graph(body, {"x": a, "y": y}, **constants), lambda: y)

    a = x["x"]
    rest = {name: b for name, b in x.items() if name != "x"}
    match w.op:
        case "softmax":
            yield form("Softmax", "y = Softmax(x)", a)
        case "rope":
            a, rest["at"] = a.reshape(1, w.rows, -1), np.arange(w.rows)[None]
            op = f"RotaryEmbedding<num_heads={w.heads}, rotary_embedding_dim={w.dim}>"
            yield form("RotaryEmbedding", f"y = {op}(x, cos, sin, at)", a, **rest)
            yield form("ms.RotaryEmbedding", f"y = com.microsoft.{op}(x, at, cos, sin)", a, **rest)
        case "localmax":
            pad = w.window // 2
            padded, y = packed(np.pad(a, ((pad, pad), (0, 0)), "edge")), empty(a.shape)
            views = {f"x{i}": padded[i : i + w.rows] for i in range(w.window)}
            call = graph(f"y = Max({', '.join(views)})", views | {"y": y})
            yield Formulation("Max", call, lambda: y)
            body = f"y = MaxPool<kernel_shape=[{w.window}, 1], pads=[{pad}, 0, {pad}, 0]>(x)"
            yield form("MaxPool", body, a[None, None])
        case "segmax":
            a = a.reshape(w.segments, -1, w.cols)
            body = "m = ReduceMax(x, axis) y = Expand(m, shape)"
            yield form("ReduceMax", body, a, axis=np.array([1]), shape=np.array(a.shape))
        case "linear" if w.weights == "int8":
            body = "y = com.microsoft.DynamicQuantizeMatMul(x, w, scale, zero, b)"
            for dtype, zero in ("i1", 0), ("u1", 128):  # without VNNI, signed weights saturate
                rest["w"] = (x["w"].T.astype("i2") + zero).astype(dtype)
                rest["zero"] = np.array(zero, dtype)
                yield form(f"DynamicQuantizeMatMul-{rest['w'].dtype}", body, a, **rest)
        case "linear":
            yield form("Gemm", "y = Gemm<transB=1>(x, w, b)", a, **rest)
        case "layernorm":
            body = f"y = LayerNormalization<epsilon={NORM_EPSILON:f}>(x, w, b)"
            yield form("LayerNormalization", body, a, **rest)
        case "gelu":
            yield form("Gelu", "y = Gelu(x)", a)


def formulations(w: Workload, x: Inputs, threads: int) -> Iterator[Formulation]:
    build = {"attention": attention, "xl": xl, "matmuls": matmuls}.get(w.op, rowwise)
    return build(w, x, partial(compile_graph, threads))
