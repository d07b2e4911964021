"""Records PyTorch's float64 gradients of the layers, and its optimiser's steps, as conformance cases.

layer_gradients.py FOLDER
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch.nn import functional

Tensors = dict[str, torch.Tensor]

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "Identity": torch.clone,
    "ReLU": functional.relu,
    "GELU": functional.gelu,
    "GELUTanh": partial(functional.gelu, approximate="tanh"),
    "SiLU": functional.silu,
    "Tanh": torch.tanh,
    "Exp": torch.exp,
    "Sigmoid": torch.sigmoid,
}
ROWS, WIDTH, OUTPUTS = 5, 21, 19


def normal(*shape: int, scale: float = 1) -> torch.Tensor:
    """Returns float64 values that float32 holds exactly."""
    return (torch.randn(*shape) * scale).double()


def save(name: str, kind: str, tensors: Tensors, **settings: Any) -> None:
    metadata = {
        key: json.dumps(value) for key, value in {"atol": 2e-6, "rtol": 2e-6, **settings}.items()
    }
    metadata |= {"kind": kind, "source": f"PyTorch {torch.__version__}, in float64"}
    stored = {key: t.detach().float() if t.is_floating_point() else t for key, t in tensors.items()}
    save_file(stored, Path(sys.argv[1]) / f"{name}.safetensors", metadata)


def differentiate(forward: Callable[..., torch.Tensor], **inputs: torch.Tensor) -> Tensors:
    """Returns the inputs, out, a random dout, and each input's gradient."""
    out = forward(*(value.requires_grad_() for value in inputs.values()))
    dout = normal(*out.shape or (1,))
    (out * dout).sum().backward()
    return (
        inputs
        | {"out": out, "dout": dout}
        | {f"d{name}": value.grad for name, value in inputs.items()}
    )


def layer() -> Tensors:
    return {
        "x": normal(ROWS, WIDTH),
        "w": normal(OUTPUTS, WIDTH, scale=0.25),
        "bias": normal(OUTPUTS),
    }


def gated(activation: str, gate: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return ACTIVATIONS[activation](gate) * x


def cross_entropy(labels: torch.Tensor, smoothing: float, *inputs: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(functional.linear(*inputs), labels, label_smoothing=smoothing)


def layers() -> None:
    case = differentiate(lambda *inputs: functional.gelu(functional.linear(*inputs)), **layer())
    save("linear", "linear_backward", case, activation="GELU")
    for name in ACTIVATIONS:
        case = differentiate(
            partial(gated, name), gate=normal(2, WIDTH, scale=3), x=normal(2, WIDTH)
        )
        save(f"gated_{name.lower()}", "gated_backward", case, activation=name)

    shape = (WIDTH,)
    case = differentiate(
        lambda x, *affine: functional.layer_norm(x, shape, *affine, eps=0.01),
        x=normal(ROWS, WIDTH),
        weight=normal(WIDTH),
        bias=normal(WIDTH),
    )
    save("layer_norm", "norm_backward", case, epsilon=0.01)
    case = differentiate(
        lambda x, weight: functional.rms_norm(x, shape, weight, 0.01),
        x=normal(ROWS, WIDTH),
        weight=normal(WIDTH),
    )
    save("rms_norm", "norm_backward", case, epsilon=0.01)

    ids = torch.tensor([2, 0, 2, 2, 3])
    save(
        "embed",
        "embed_backward",
        differentiate(partial(functional.embedding, ids), w=normal(4, WIDTH)) | {"ids": ids},
    )

    labels = torch.tensor([18, -100, 0, 7, -100])
    for name, smoothing in {"cross_entropy": 0, "cross_entropy_smoothed": 0.1}.items():
        case = differentiate(partial(cross_entropy, labels, smoothing), **layer())
        save(
            name,
            "cross_entropy_backward",
            case | {"labels": labels},
            label_smoothing=smoothing,
        )


def optimizer() -> None:
    """Takes ten steps, of which some clip their gradient."""
    start, gradients, limit = normal(WIDTH), normal(10, WIDTH), 4.5
    w, norms = start.clone().requires_grad_(), []
    settings: dict[str, Any] = {
        "lr": 0.05,
        "betas": (0.9, 0.98),
        "eps": 1e-3,
        "weight_decay": 0.1,
    }
    adam = torch.optim.AdamW([w], **settings)
    for gradient in gradients:
        w.grad = gradient.clone()
        norms.append(torch.nn.utils.clip_grad_norm_([w], limit))
        adam.step()
    case = {"start": start, "gradients": gradients, "norms": torch.stack(norms), "w": w}
    save("adamw", "adamw", case, limit=limit, **settings)


if __name__ == "__main__":
    torch.manual_seed(1)
    layers()
    optimizer()
