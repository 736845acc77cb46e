# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_glu(gate, up)` replaces `F.silu(gate) * up`, and GELU's two forms likewise.

Each pass is one launch, and only the inputs are saved for the backward one. It refuses integer and
complex tensors, and a second derivative.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
ACTIVATIONS = ("silu", "gelu", "gelu_tanh")
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
BLOCK = 1024  # elements a program: more would leave a small tensor to fewer multiprocessors


@triton.jit
def exp(x, RESULT: tl.constexpr):
    """`tl.exp` loses digits in proportion to |x|, which only a float32 result would show."""
    if RESULT.is_fp32():
        x = tl.clamp(x, -120.0, 120.0)
        n = tl.floor(x * 1.4426950408889634 + 0.5)
        return tl.exp(x - n * 0.693359375 + n * 2.1219444005469057e-4) * tl.exp2(n)  # ln 2, split
    else:
        return tl.exp(x)


@triton.jit
def sigmoid(x, RESULT: tl.constexpr):
    if RESULT.is_fp32():
        return tl.div_rn(tl.full(x.shape, 1, tl.float32), 1 + exp(-x, RESULT))
    else:
        return 1 / (1 + exp(-x, RESULT))


@triton.jit
def activate(x, ACTIVATION: tl.constexpr, RESULT: tl.constexpr):
    """Return the activation and its slope. Each one is x times a share between 0 and 1."""
    if ACTIVATION == "silu":
        share = sigmoid(x, RESULT)
        rise = share * (1 - share)
    elif ACTIVATION == "gelu_tanh":  # (1 + tanh(u)) / 2 is sigmoid(2 u), which cancels nothing
        share = sigmoid(x * (1.5957691216057308 + 0.07135481627260025 * (x * x)), RESULT)
        rise = share * (1 - share) * (1.5957691216057308 + 0.21406444881780073 * (x * x))
    else:
        share = 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)
        rise = 0.3989422804014327 * exp(-0.5 * x * x, RESULT)
    return x * share, share + x * rise


@triton.jit
def read(ptr, strides, start, offs, mask, width, UNIT: tl.constexpr, RESULT: tl.constexpr):
    """Load the elements `start + offs` of a matrix, widened. With no `strides`, it is dense."""
    if strides is None:
        x = tl.load(ptr + start + offs, mask)
    else:
        # UNIT divides the width and the rows' stride. Shown that, the compiler loads vectors.
        width, between = width // UNIT * UNIT, strides[0] // UNIT * UNIT
        offs += (start % width).to(tl.int32) // UNIT * UNIT  # so as to divide in 32 bits
        row, column = start // width + offs // width, (offs % width).to(tl.int64)
        x = tl.load(ptr + row * between + column * strides[1], mask)
    return x.to(tl.float64 if RESULT.is_fp64() else tl.float32)


@triton.jit
def compute(
    gate_ptr, up_ptr, dout_ptr, out_ptr, dup_ptr, gate_strides, up_strides, dout_strides,
    start, offs, mask, width, UNIT: tl.constexpr, ACTIVATION: tl.constexpr,
):  # fmt: skip
    RESULT: tl.constexpr = (out_ptr if dout_ptr is None else dout_ptr).dtype.element_ty
    gate = read(gate_ptr, gate_strides, start, offs, mask, width, UNIT, RESULT)
    up = read(up_ptr, up_strides, start, offs, mask, width, UNIT, RESULT)
    value, slope = activate(gate, ACTIVATION, RESULT)
    if dout_ptr is None:
        tl.store(out_ptr + start + offs, value * up, mask)
    else:
        dout = read(dout_ptr, dout_strides, start, offs, mask, width, UNIT, RESULT)
        if out_ptr is not None:
            tl.store(out_ptr + start + offs, dout * up * slope, mask)
        if dup_ptr is not None:
            tl.store(dup_ptr + start + offs, dout * value, mask)


@triton.jit(do_not_specialize=["n", "width"])
def fast_glu_kernel(
    gate_ptr, up_ptr, dout_ptr, out_ptr, dup_ptr, gate_strides, up_strides, dout_strides, n, width,
    UNIT: tl.constexpr, BLOCK: tl.constexpr, ACTIVATION: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK of the n elements of `out`, which is dense. UNIT divides n.

    With `dout` it is the backward pass: `out` is the gate's gradient, and it or `dup` may be None.
    """
    start, offs = tl.program_id(0).to(tl.int64) * BLOCK, tl.arange(0, BLOCK)
    # A mask that may end inside a vector rules out vector loads, so whole blocks then go without.
    if UNIT < 8 and start + BLOCK <= n:
        compute(
            gate_ptr, up_ptr, dout_ptr, out_ptr, dup_ptr, gate_strides, up_strides, dout_strides,
            start, offs, None, width, UNIT, ACTIVATION,
        )  # fmt: skip
    else:
        compute(
            gate_ptr, up_ptr, dout_ptr, out_ptr, dup_ptr, gate_strides, up_strides, dout_strides,
            start, offs, start + offs < n // UNIT * UNIT, width, UNIT, ACTIVATION,
        )  # fmt: skip


def launch(
    kernel: Any,
    grid: tuple[int, int, int],
    tensors: tuple[Any, ...],
    scalars: tuple[Any, ...],
    warps: int = 4,
    stages: int = 3,
) -> None:
    """Launch `kernel(*tensors, *scalars)`. A repeated call skips most of Triton's host work."""
    device = tensors[0].get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):  # Triton launches on the current GPU, not the tensor's
            return launch(kernel, grid, tensors, scalars, warps, stages)
    pointers = [t if t is None else (t.dtype, t.data_ptr() % 16) for t in tensors]
    key = (kernel.fn, device, warps, stages, scalars, *pointers)
    if kept := KEPT.get(key):
        stream = triton.runtime.driver.active.get_current_stream(device)
        hooks = (None, None, None)  # Proton's, which so sees only the first launch
        kept.run(*grid, stream, kept.function, kept.packed_metadata, *hooks, *tensors, *scalars)
        return
    compiled = kernel[grid](*tensors, *scalars, num_warps=warps, num_stages=stages)
    if isinstance(compiled, triton.compiler.CompiledKernel):  # the interpreter makes none
        if len(KEPT) >= 4096:
            KEPT.clear()
        KEPT[key] = compiled


def opaque(fake: Callable[..., Any], mutates: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Make `torch.compile` call a function as one operator, with outputs shaped like `fake`'s."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        name = f"triton_katas::{function.__name__}"
        operator = torch.library.custom_op(name, function, mutates_args=mutates)
        operator.register_fake(fake)
        return lambda *args: (operator if torch.compiler.is_compiling() else function)(*args)

    return decorate


@functools.lru_cache(4096)
def plan(shape: torch.Size, dense: tuple[int, ...], *inputs: tuple[int, ...]) -> Any:
    """Return the grid and scalars that walk inputs of these strides in the `dense` output's order.

    Return None if the inputs' axes do not merge into rows and columns, or a row is too long.
    """
    merged: list[tuple[int, list[int]]] = []  # each axis's size and strides, innermost first
    for _, size, *steps in sorted(zip(dense, shape, *inputs, strict=True)):
        if merged and steps == [merged[-1][0] * step for step in merged[-1][1]]:
            merged[-1] = (merged[-1][0] * size, merged[-1][1])
        elif size != 1:
            merged.append((size, steps))
    width, across = merged[0] if merged else (1, [1] * len(inputs))
    between = merged[1][1] if len(merged) > 1 else [width] * len(inputs)
    strides = [None if pair == (width, 1) else pair for pair in zip(between, across, strict=True)]
    if len(merged) > 2 or (width > 2**30 and any(strides)):
        return None
    n, unit = shape.numel(), math.gcd(8, width, *between)  # the widest load takes 8 elements
    return (-(-n // BLOCK), 1, 1), (*[*strides, None][:3], n, width, unit, BLOCK)


def apply(
    inputs: tuple[Any, ...], like: torch.Tensor, rest: tuple[Any, ...], activation: str
) -> None:
    """Launch the kernel on `inputs` and the `rest` of its tensors. Outputs are laid out `like`."""
    if not like.numel():
        return
    if planned := plan(like.shape, like.stride(), *[x.stride() for x in inputs]):
        launch(fast_glu_kernel, planned[0], inputs + rest, (*planned[1], activation))
    else:
        laid = (x if x.stride() == like.stride() else empty(like, x).copy_(x) for x in inputs)
        apply(tuple(laid), like, rest, activation)


def empty(layout: torch.Tensor, kind: torch.Tensor) -> torch.Tensor:
    """Return a dense tensor with its axes in the order of `layout`'s, and the dtype of `kind`."""
    return torch.empty_like(layout, dtype=kind.dtype)


def new_output(gate: torch.Tensor, up: torch.Tensor, *_: Any) -> torch.Tensor:
    if gate.dtype == up.dtype:
        return torch.empty_like(gate)
    return torch.empty_like(gate, dtype=torch.promote_types(gate.dtype, up.dtype))


@opaque(new_output)
def glu_forward(gate: torch.Tensor, up: torch.Tensor, activation: str) -> torch.Tensor:
    out = new_output(gate, up)
    apply((gate, up), out, (None, out, None), activation)
    return out


def new_gradients(gate: torch.Tensor, up: torch.Tensor, wanted: list[bool], *_: Any) -> Any:
    return [empty(gate, x) for x, wants in zip((gate, up), wanted, strict=True) if wants]


@opaque(new_gradients)
def glu_backward(
    gate: torch.Tensor, up: torch.Tensor, wanted: list[bool], dout: torch.Tensor, activation: str
) -> list[torch.Tensor]:
    grads = new_gradients(gate, up, wanted)
    outputs = (grads[0] if wanted[0] else None, grads[-1] if wanted[1] else None)
    apply((gate, up, dout), grads[0], outputs, activation)
    return grads


class GLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor, activation: str) -> torch.Tensor:
        ctx.save_for_backward(gate, up)
        ctx.activation = activation
        return glu_forward(gate, up, activation)

    @staticmethod
    def backward(ctx: Any, dout: torch.Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_glu has no second derivative")
        wanted = list(ctx.needs_input_grad[:2])
        grads = glu_backward(*ctx.saved_tensors, wanted, dout, ctx.activation)
        return grads[0] if wanted[0] else None, grads[-1] if wanted[1] else None, None


def fast_glu(gate: torch.Tensor, up: torch.Tensor, activation: str = "silu") -> torch.Tensor:
    """Return `activation(gate) * up`, where `activation` is "silu", "gelu" or "gelu_tanh"."""
    if activation not in ACTIVATIONS:
        raise ValueError(f"the activation must be one of {ACTIVATIONS}, got {activation!r}")
    if gate.dtype not in DTYPES or up.dtype not in DTYPES:
        raise ValueError(f"each dtype must be one of {DTYPES}, got {gate.dtype} and {up.dtype}")
    if gate.device != up.device:
        raise ValueError(f"the devices must match, got {gate.device} and {up.device}")
    if not (gate.is_cuda or INTERPRETED):
        raise ValueError(f"the device is {gate.device}: use a GPU, or set TRITON_INTERPRET=1")
    if gate.shape != up.shape:
        sizes = zip(gate.shape[::-1], up.shape[::-1], strict=False)
        if any(a != b and a != 1 and b != 1 for a, b in sizes):
            raise ValueError(f"the shapes must broadcast, got {gate.shape} and {up.shape}")
        if gate.ndim == 0 or up.ndim == 0:  # a scalar does not widen the result
            dtype = gate.dtype if gate.ndim else up.dtype
            gate, up = gate.to(dtype), up.to(dtype)
        gate, up = torch.broadcast_tensors(gate, up)
    if (gate.requires_grad or up.requires_grad) and torch.is_grad_enabled():
        # torch.compile refuses a Function that is given one tensor twice.
        return GLU.apply(gate, up.view_as(up) if up is gate else up, activation)
    return glu_forward(gate, up, activation)


def run(M: int = 8, N: int = 300) -> bool:
    """Return whether `fast_glu` and its gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    projected = torch.randn(M, 2 * N, device=device, requires_grad=True)
    gate, up = projected.chunk(2, dim=-1)
    dout = torch.randn(M, N, device=device)
    results = []
    for out in (fast_glu(gate, up), torch.nn.functional.silu(gate) * up):
        results.append([out, *torch.autograd.grad(out, (gate, up), dout)])
    # A few float32 roundings each. The slope crosses zero, so it needs an absolute margin too.
    return all(torch.allclose(x, y, rtol=5e-6, atol=5e-6) for x, y in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
