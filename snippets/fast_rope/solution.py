# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_rope(q, k, cos, sin)` replaces `apply_rotary_pos_emb` of Hugging Face's Llama.

One launch turns both q and k, and one turns their gradients back. It refuses an odd head size,
tables narrower than a head, more than four axes, and a second derivative.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
BLOCK = 512  # pairs a program: more make wider loads, which narrow and odd heads cannot use


@triton.jit
def halves(ptr, strides, b, pos, head, d, HALF: tl.constexpr, UNIT: tl.constexpr):
    """Return pointers to both elements of these pairs. `strides` has one for each index."""
    # UNIT divides the first three strides. Shown that, the compiler loads vectors.
    row = b * (strides[0] // UNIT) + pos * (strides[1] // UNIT) + head * (strides[2] // UNIT)
    first = ptr + row * UNIT + d * strides[3]
    return first, first + tl.cast(HALF, tl.int64) * strides[3]


@triton.jit
def turn(
    x_ptr, out_ptr, cos_ptr, sin_ptr, x_strides, out_strides, cos_strides, sin_strides, block, B, L,
    H: tl.constexpr, HALF: tl.constexpr, UNIT: tl.constexpr, BLOCK: tl.constexpr,
    BACKWARD: tl.constexpr,
):  # fmt: skip
    """Turn one block of the pairs (x[d], x[d + HALF]), counted in the order (B, L, H, HALF)."""
    pair = block.to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    token, head, d = pair // (H * HALF), pair // HALF % H, pair % HALF
    b, pos = token // L, token % L
    mask = b < B
    x1, x2 = halves(x_ptr, x_strides, b, pos, head, d, HALF, UNIT)
    cos1, cos2 = halves(cos_ptr, cos_strides, b, pos, 0, d, HALF, UNIT)
    sin1, sin2 = halves(sin_ptr, sin_strides, b, pos, 0, d, HALF, UNIT)
    DOUBLE: tl.constexpr = (x_ptr if BACKWARD else out_ptr).dtype.element_ty.is_fp64()
    WIDE: tl.constexpr = tl.float64 if DOUBLE else tl.float32
    x1 = tl.load(x1, mask, 0.0).to(WIDE)
    x2 = tl.load(x2, mask, 0.0).to(WIDE)
    cos1, cos2 = tl.load(cos1, mask, 0.0).to(WIDE), tl.load(cos2, mask, 0.0).to(WIDE)
    sin1, sin2 = tl.load(sin1, mask, 0.0).to(WIDE), tl.load(sin2, mask, 0.0).to(WIDE)
    if BACKWARD:  # the transpose of [[cos1, -sin1], [sin2, cos2]]
        sin1, sin2 = -sin2, -sin1
    out1, out2 = halves(out_ptr, out_strides, b, pos, head, d, HALF, UNIT)
    tl.store(out1, x1 * cos1 - x2 * sin1, mask)
    tl.store(out2, x2 * cos2 + x1 * sin2, mask)


@triton.jit(do_not_specialize=["B", "L"])
def fast_rope_kernel(
    q_ptr, k_ptr, q_out_ptr, k_out_ptr, cos_ptr, sin_ptr,
    q_strides, k_strides, q_out_strides, k_out_strides, cos_strides, sin_strides, B, L,
    Q_HEADS: tl.constexpr, K_HEADS: tl.constexpr, HALF: tl.constexpr, UNIT: tl.constexpr,
    BLOCK: tl.constexpr, BACKWARD: tl.constexpr,
):  # fmt: skip
    """Of each run of programs, Q_HEADS turn q and K_HEADS turn k, at the same tokens.

    So the tables' rows come from memory once, however long they are.
    """
    run, place = tl.program_id(0) // (Q_HEADS + K_HEADS), tl.program_id(0) % (Q_HEADS + K_HEADS)
    if K_HEADS == 0 or (Q_HEADS > 0 and place < Q_HEADS):
        turn(
            q_ptr, q_out_ptr, cos_ptr, sin_ptr, q_strides, q_out_strides, cos_strides, sin_strides,
            run * Q_HEADS + place, B, L, Q_HEADS, HALF, UNIT, BLOCK, BACKWARD,
        )  # fmt: skip
    else:
        turn(
            k_ptr, k_out_ptr, cos_ptr, sin_ptr, k_strides, k_out_strides, cos_strides, sin_strides,
            run * K_HEADS + place - Q_HEADS, B, L, K_HEADS, HALF, UNIT, BLOCK, BACKWARD,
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
def plan(axis: int, *layouts: tuple[torch.Size, tuple[int, ...]]) -> Any:
    """Return the grid and scalars for the kernel's six tensors, given as shapes and strides.

    `axis` is the heads' axis, counted from the end. The tables lack it.
    """
    sizes, strides = [], []
    for place, (shape, steps) in enumerate(layouts):
        axes = [(size, step if size > 1 else 0) for size, step in zip(shape, steps, strict=True)]
        axes = [(1, 0)] * 4 + axes
        head = axes.pop(axis) if place < 4 else (1, 0)
        size, stride = zip(axes[-3], axes[-2], head, axes[-1], strict=True)
        sizes.append(size)
        strides.append(stride)
    (B, L, q_heads, D), k_heads = sizes[0], sizes[1][2]
    programs = -(-B * L * (D // 2) // BLOCK) * (q_heads + k_heads)
    unit = math.gcd(8, *(step for stride in strides for step in stride[:3]))
    return (programs, 1, 1), (*strides, B, L, q_heads, k_heads, D // 2, unit, BLOCK)


def rotate(tensors: tuple[torch.Tensor, ...], axis: int, backward: bool) -> None:
    grid, scalars = plan(axis, *[(x.shape, x.stride()) for x in tensors])
    if grid[0]:
        launch(fast_rope_kernel, grid, tensors, (*scalars, backward))


def new_outputs(q: Any, k: Any, cos: Any, sin: Any, *_: Any) -> tuple[torch.Tensor, torch.Tensor]:
    table = torch.promote_types(cos.dtype, sin.dtype)
    q_out = torch.empty_like(q, dtype=torch.promote_types(q.dtype, table))
    return q_out, torch.empty_like(k, dtype=torch.promote_types(k.dtype, table))


@opaque(new_outputs)
def rope_forward(
    q: torch.Tensor, k: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, axis: int
) -> tuple[torch.Tensor, torch.Tensor]:
    outputs = new_outputs(q, k, cos, sin)
    rotate((q, k, *outputs, cos, sin), axis, False)
    return outputs


def new_gradients(
    dq: Any, q_strides: Any, q_dtype: Any, dk: Any, k_strides: Any, k_dtype: Any, *_: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    q_grad = dq.new_empty_strided(dq.shape, q_strides, dtype=q_dtype)
    return q_grad, dk.new_empty_strided(dk.shape, k_strides, dtype=k_dtype)


@opaque(new_gradients)
def rope_backward(
    dq: torch.Tensor, q_strides: list[int], q_dtype: torch.dtype,
    dk: torch.Tensor, k_strides: list[int], k_dtype: torch.dtype,
    cos: torch.Tensor, sin: torch.Tensor, axis: int,
) -> tuple[torch.Tensor, torch.Tensor]:  # fmt: skip
    grads = new_gradients(dq, q_strides, q_dtype, dk, k_strides, k_dtype)
    rotate((dq, dk, *grads, cos, sin), axis, True)
    return grads


def table_gradient(table: torch.Tensor, axis: int, *pairs: tuple[Any, Any]) -> torch.Tensor:
    """Return the gradient of a table that scaled each x, given pairs of x and its gradient."""
    wide = torch.promote_types(pairs[0][1].dtype, torch.float32)
    q_part, k_part = ((x.to(wide) * dout.to(wide)).sum(axis) for x, dout in pairs)
    return (q_part + k_part).sum_to_size(table.shape).to(table.dtype)


def rotate_half(x: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat((-second, first), dim=-1)


class Rope(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Any, k: Any, cos: Any, sin: Any, axis: int) -> Any:
        q_out, k_out = rope_forward(q, k, cos, sin, axis)
        if cos.requires_grad or sin.requires_grad:
            ctx.save_for_backward(cos, sin, q, k)
        else:
            ctx.save_for_backward(cos, sin)
            if not (q.requires_grad and k.requires_grad):
                ctx.mark_non_differentiable(k_out if q.requires_grad else q_out)
        ctx.axis, ctx.q, ctx.k = axis, (q_out.stride(), q.dtype), (k_out.stride(), k.dtype)
        return q_out, k_out

    @staticmethod
    def backward(ctx: Any, dq: torch.Tensor, dk: torch.Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_rope has no second derivative")
        (cos, sin, *inputs), axis = ctx.saved_tensors, ctx.axis
        wants_q, wants_k, wants_cos, wants_sin = ctx.needs_input_grad[:4]
        dcos = dsin = None
        if wants_cos:
            dcos = table_gradient(cos, axis, (inputs[0], dq), (inputs[1], dk))
        if wants_sin:
            q, k = rotate_half(inputs[0]), rotate_half(inputs[1])
            dsin = table_gradient(sin, axis, (q, dq), (k, dk))
        dq = dq if wants_q else dq.narrow(axis, 0, 0)  # no heads, so no work
        dk = dk if wants_k else dk.narrow(axis, 0, 0)
        dq, dk = rope_backward(dq, *ctx.q, dk, *ctx.k, cos, sin, axis)
        return dq if wants_q else None, dk if wants_k else None, dcos, dsin, None


def heads_axis(q: Any, k: Any, cos: Any, sin: Any, unsqueeze_dim: int) -> int:
    """Return the heads' axis, counted from the end, if the shapes fit together."""
    axis = unsqueeze_dim - cos.ndim - 1 if unsqueeze_dim >= 0 else unsqueeze_dim
    if not (cos.ndim < q.ndim <= 4 and k.ndim == q.ndim and -cos.ndim - 1 <= axis <= -2):
        got = f"the shapes {q.shape}, {k.shape} and {cos.shape}, and {unsqueeze_dim=}"
        raise ValueError(f"q and k need up to 4 axes, and cos all but their heads' axis; got {got}")
    tokens = q.shape[:axis] + q.shape[axis + 1 :]
    if tokens != k.shape[:axis] + k.shape[axis + 1 :]:
        raise ValueError(f"the shapes {q.shape} and {k.shape} may differ only in their heads")
    if q.shape[-1] % 2:
        raise ValueError(f"the head size must be even, got the shape {q.shape}")
    sizes = zip(cos.shape[::-1], tokens[::-1], strict=False)
    if (
        cos.shape != sin.shape
        or cos.shape[-1] != q.shape[-1]
        or any(a != b and a != 1 for a, b in sizes)
    ):
        got = f"{cos.shape} and {sin.shape}"
        raise ValueError(f"cos and sin need one shape, which broadcasts to {tokens}; got {got}")
    return axis


def fast_rope(
    q: torch.Tensor, k: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, unsqueeze_dim: int = 1
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `x * cos + rotate_half(x) * sin` for q and for k, each laid out as its input.

    q and k are (B, H, L, D), or (B, L, H, D) with `unsqueeze_dim=2`. The tables are (B or 1, L, D).
    """
    for x in (q, k, cos, sin):
        if x.dtype not in DTYPES:
            raise ValueError(f"each dtype must be one of {DTYPES}, got {x.dtype}")
        if x.device != q.device:
            raise ValueError(f"the devices must match, got {q.device} and {x.device}")
    if not (q.is_cuda or INTERPRETED):
        raise ValueError(f"the device is {q.device}: use a GPU, or set TRITON_INTERPRET=1")
    axis = heads_axis(q, k, cos, sin, unsqueeze_dim)
    if torch.is_grad_enabled() and any(x.requires_grad for x in (q, k, cos, sin)):
        # torch.compile refuses a Function that is given one tensor twice.
        k, sin = k.view_as(k) if k is q else k, sin.view_as(sin) if sin is cos else sin
        return Rope.apply(q, k, cos, sin, axis)
    return rope_forward(q, k, cos, sin, axis)


def run(B: int = 2, L: int = 5, D: int = 96) -> bool:
    """Return whether `fast_rope` and its gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = [torch.randn(B, L, H, D, device=device, requires_grad=True) for H in (4, 2)]
    q, k = (x.transpose(1, 2) for x in inputs)
    speeds = 10000.0 ** (torch.arange(0, D, 2, device=device) / -D)
    angles = torch.arange(L, device=device)[None, :, None] * speeds.repeat(2)
    cos, sin = angles.cos(), angles.sin()
    douts = [torch.randn_like(x) for x in (q, k)]
    results = []
    for outputs in (fast_rope(q, k, cos, sin), [x * cos + rotate_half(x) * sin for x in (q, k)]):
        results.append([*outputs, *torch.autograd.grad(outputs, (q, k), douts)])
    # Three float32 roundings, of terms that may cancel.
    return all(torch.allclose(x, y, rtol=0, atol=2e-6) for x, y in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
