# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_adamw(params, lr=...)` replaces `torch.optim.AdamW(params, lr=...)`, with the same state.

All of a group's tensors of one dtype are updated in one launch, and the host never waits. It
refuses sparse gradients, complex parameters, `DTensor`s and `differentiable=True`.
"""

import itertools
import struct
from collections.abc import Callable, Iterable
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = {
    torch.float32: tl.float32,
    torch.float16: tl.float16,
    torch.bfloat16: tl.bfloat16,
    torch.float64: tl.float64,
}
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
CAPTURED: list[torch.Tensor] = []  # tables on the host, which CUDA graphs read at each replay
BLOCK = 1024  # elements a program: more would spread its search thinner, but waste more on tails

# The kernels learn all from one table of 64-bit words. It opens with these settings, as float64:
LR, BETA1, BETA2, EPS, WEIGHT_DECAY, GRAD_SCALE, FOUND_INF, SETTINGS = map(tl.constexpr, range(8))
# Then come these columns, each with a word for every tensor. All but the first two are addresses.
FIRST_BLOCK, SIZE, STEP, PARAM, GRAD, EXP_AVG, EXP_AVG_SQ, MAX_SQ = map(tl.constexpr, range(8))


@triton.jit
def setting(table_ptr, NAME: tl.constexpr):
    return tl.load(table_ptr + NAME).to(tl.float64, bitcast=True)


@triton.jit(do_not_specialize=["count"])
def fast_adamw_advance_kernel(table_ptr, factors_ptr, count, BLOCK: tl.constexpr):
    """Count a step for BLOCK tensors, and work out each one's 8 factors.

    That takes float64: in float32, 1 - 0.999 is already wrong in the fifth digit.
    """
    tensor = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = tensor < count
    step_ptr = tl.load(table_ptr + SETTINGS + STEP * count + tensor, mask, 0)
    step_ptr = step_ptr.to(tl.pointer_type(tl.float32))
    step = tl.load(step_ptr, mask, 0.0) + 1
    tl.store(step_ptr, step, mask & (tl.load(table_ptr + FOUND_INF) == 0))
    lr, beta1, beta2 = setting(table_ptr, LR), setting(table_ptr, BETA1), setting(table_ptr, BETA2)
    factors = factors_ptr + 8 * tensor
    tl.store(factors + 0, 1 / setting(table_ptr, GRAD_SCALE), mask)
    tl.store(factors + 1, 1 - beta1, mask)
    tl.store(factors + 2, beta2, mask)
    tl.store(factors + 3, 1 - beta2, mask)
    tl.store(factors + 4, 1 / tl.sqrt(1 - tl.exp(step * tl.log(beta2))), mask)
    tl.store(factors + 5, setting(table_ptr, EPS), mask)
    tl.store(factors + 6, 1 - lr * setting(table_ptr, WEIGHT_DECAY), mask)
    tl.store(factors + 7, lr / (1 - tl.exp(step * tl.log(beta1))), mask)


@triton.jit
def pointer(address, DTYPE: tl.constexpr, ALIGNED: tl.constexpr):
    ptr = address.to(tl.pointer_type(DTYPE))
    return tl.multiple_of(ptr, 16) if ALIGNED else ptr


@triton.jit
def update(
    addresses, factors, offs, mask,
    DTYPE: tl.constexpr, GRAD_DTYPE: tl.constexpr, AMSGRAD: tl.constexpr, MAXIMIZE: tl.constexpr,
):  # fmt: skip
    """Update these elements of one tensor. No `mask` also means that its addresses are aligned."""
    WIDE: tl.constexpr = factors.dtype.element_ty
    p_ptrs = pointer(addresses[0], DTYPE, mask is None) + offs
    g_ptrs = pointer(addresses[1], GRAD_DTYPE, mask is None) + offs
    m_ptrs = pointer(addresses[2], DTYPE, mask is None) + offs
    v_ptrs = pointer(addresses[3], DTYPE, mask is None) + offs
    p, g = tl.load(p_ptrs, mask).to(WIDE), tl.load(g_ptrs, mask).to(WIDE)
    m, v = tl.load(m_ptrs, mask).to(WIDE), tl.load(v_ptrs, mask).to(WIDE)
    unscale, rate1 = tl.load(factors + 0), tl.load(factors + 1)
    beta2, rate2 = tl.load(factors + 2), tl.load(factors + 3)
    root_scale, eps = tl.load(factors + 4), tl.load(factors + 5)
    decay, step_size = tl.load(factors + 6), tl.load(factors + 7)
    g *= -unscale if MAXIMIZE else unscale
    m = tl.where(rate1 < 0.5, m + rate1 * (g - m), g - (1 - rate1) * (g - m))  # from the nearer end
    v = beta2 * v + rate2 * g * g
    tl.store(m_ptrs, m, mask)
    tl.store(v_ptrs, v, mask)
    if AMSGRAD:
        most_ptrs = pointer(addresses[4], DTYPE, mask is None) + offs
        v = tl.maximum(v, tl.load(most_ptrs, mask).to(WIDE), propagate_nan=tl.PropagateNan.ALL)
        tl.store(most_ptrs, v, mask)
    tl.store(p_ptrs, p * decay - step_size * (m / (tl.sqrt(v) * root_scale + eps)), mask)


@triton.jit(do_not_specialize=["count"])
def fast_adamw_kernel(
    table_ptr, factors_ptr, count, BLOCK: tl.constexpr,
    DTYPE: tl.constexpr, GRAD_DTYPE: tl.constexpr, AMSGRAD: tl.constexpr, MAXIMIZE: tl.constexpr,
):  # fmt: skip
    """Update BLOCK elements of one of `count` tensors, whose blocks are numbered in one run."""
    block, columns = tl.program_id(0), table_ptr + SETTINGS
    tensor, left = 0, count
    while left > 1:  # bisect, for the last tensor that starts at this block or before
        half = left // 2
        tensor += tl.where(tl.load(columns + tensor + half) <= block, half, 0)
        left -= half
    row, factors = columns + tensor, factors_ptr + 8 * tensor
    start, size = (block - tl.load(row)) * BLOCK, tl.load(row + SIZE * count)
    p, g = tl.load(row + PARAM * count), tl.load(row + GRAD * count)
    m, v = tl.load(row + EXP_AVG * count), tl.load(row + EXP_AVG_SQ * count)
    most = tl.load(row + MAX_SQ * count) if AMSGRAD else v
    if tl.load(table_ptr + FOUND_INF) != 0:
        return
    if (start + BLOCK <= size) & ((p | g | m | v | most) % 16 == 0):  # loads of 16 bytes a thread
        offs = start + tl.arange(0, BLOCK)
        update((p, g, m, v, most), factors, offs, None, DTYPE, GRAD_DTYPE, AMSGRAD, MAXIMIZE)
    else:  # in quarters, or this rare path would set the registers of every program
        for first in range(0, tl.minimum(size - start, BLOCK).to(tl.int32), BLOCK // 4):
            part = start + first + tl.arange(0, BLOCK // 4)
            mask = part < size
            update((p, g, m, v, most), factors, part, mask, DTYPE, GRAD_DTYPE, AMSGRAD, MAXIMIZE)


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


def upload(settings: list[Any], words: list[int], device: torch.device) -> torch.Tensor:
    """Return the table on the device, without waiting. A setting is a number or a tensor."""
    on_gpu = {i: x for i, x in enumerate(settings) if isinstance(x, torch.Tensor) and x.is_cuda}
    numbers = [0.0 if i in on_gpu else float(x) for i, x in enumerate(settings)]
    packed = struct.pack(f"{len(numbers)}d{len(words)}q", *numbers, *words)
    table = torch.frombuffer(bytearray(packed), dtype=torch.int64)
    if device.type == "cuda":
        # CUDA takes up to 64 KB into its queue at once. Anything else would wait, unless it is
        # pinned; torch reuses pinned memory only when the GPU has read it.
        if torch.cuda.is_current_stream_capturing():
            CAPTURED.append(table := table.pin_memory())
        elif len(packed) > 64_000 or torch.version.hip:
            table = table.pin_memory()
        table = table.to(device, non_blocking=True)
    for i, x in on_gpu.items():
        table.view(torch.float64)[i].copy_(x.reshape(()))
    return table


def plan(rows: Iterable[tuple[torch.Tensor, ...]]) -> tuple[dict[Any, list[Any]], list[Any]]:
    """Sort rows of (step, param, grad, *moments) into one launch for each device and dtype.

    The kernel walks memory, so a tensor that is not laid out as a dense `param` would be is
    replaced by a copy. Also return the pairs of a tensor and the copy that it must take back.
    """
    launches: dict[Any, list[Any]] = {}
    copies = []
    for row in {id(row[0]): row for row in rows}.values():  # a parameter listed twice would race
        step, param, grad, *moments = row
        shape, dtype, device = param.shape, param.dtype, param.device
        fits = step.dtype == torch.float32 and step.device == grad.device == device
        dense = param.is_contiguous() and grad.is_contiguous()
        for x in moments:
            fits = fits and x.shape == shape and x.dtype == dtype and x.device == device
            dense = dense and x.is_contiguous()
        if not (fits and grad.shape == shape):
            got = ", ".join(f"{x.dtype} {list(x.shape)} on {x.device}" for x in row)
            raise ValueError(
                "a step must be float32 and on its parameter's device, and moments must have the "
                f"parameter's shape, dtype and device; got the step, param, grad and moments {got}"
            )
        if not dense:
            strides = torch.empty_like(param, device="meta").stride()
            laid = [
                x if x.stride() == strides else x.new_empty_strided(shape, strides).copy_(x)
                for x in row[1:]
            ]
            copies += [
                (x, y) for x, y in zip(row[1:], laid, strict=True) if y is not x and x is not grad
            ]
            row = (step, *laid)
        launches.setdefault((device, dtype, grad.dtype), []).append(row)
    return launches, copies


@opaque(lambda *_: None, mutates=("steps", "params", "exp_avgs", "exp_avg_sqs", "maxima"))
def adamw_step(
    steps: list[torch.Tensor], params: list[torch.Tensor], grads: list[torch.Tensor],
    exp_avgs: list[torch.Tensor], exp_avg_sqs: list[torch.Tensor], maxima: list[torch.Tensor],
    numbers: list[float], tensors: list[torch.Tensor | None], maximize: bool,
) -> None:  # fmt: skip
    """Update one group. Each setting is in `tensors`, or else at the same place in `numbers`."""
    settings = [number if x is None else x for number, x in zip(numbers, tensors, strict=True)]
    moments = (exp_avgs, exp_avg_sqs, maxima) if maxima else (exp_avgs, exp_avg_sqs)
    launches, copies = plan(zip(steps, params, grads, *moments, strict=True))
    for device, dtype, grad_dtype in launches:  # before any is updated
        if dtype not in DTYPES or grad_dtype not in DTYPES:
            raise ValueError(f"each dtype must be one of {[*DTYPES]}, got {dtype}, {grad_dtype}")
        if not (device.type == "cuda" or (INTERPRETED and device.type == "cpu")):
            raise ValueError(f"the device is {device}: use a GPU, or set TRITON_INTERPRET=1")
    for (device, dtype, grad_dtype), rows in launches.items():
        count, sizes = len(rows), [row[1].numel() for row in rows]
        *firsts, blocks = itertools.accumulate([-(-size // BLOCK) for size in sizes], initial=0)
        addresses = [x.data_ptr() for column in zip(*rows, strict=True) for x in column]
        table = upload(settings, firsts + sizes + addresses, device)
        factors = table.new_empty(8 * count, dtype=torch.promote_types(dtype, torch.float32))
        launch(fast_adamw_advance_kernel, (-(-count // 128), 1, 1), (table, factors), (count, 128))
        constants = (BLOCK, DTYPES[dtype], DTYPES[grad_dtype], bool(maxima), maximize)
        launch(fast_adamw_kernel, (blocks, 1, 1), (table, factors), (count, *constants))
    for x, copy in copies:
        x.copy_(copy)
    torch.autograd.graph.increment_version(params)  # autograd cannot see a kernel's writes


class FastAdamW(torch.optim.AdamW):
    """To torch this is a fused AdamW: one that keeps its steps on the GPU, and unscales itself."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # the state may come from any kind of AdamW
            group.update(fused=True, foreach=None)
            for param in group["params"]:
                if own := self.state.get(param):
                    own["step"] = own["step"].to(param.device, torch.float32)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have a gradient. Return what `closure` does, if given."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        # A GradScaler sets these two around the call.
        scaling = (getattr(self, "grad_scale", None), getattr(self, "found_inf", None))
        for group in self.param_groups:
            self.step_group(group, *scaling)
        return loss

    def step_group(self, group: dict[str, Any], grad_scale: Any, found_inf: Any) -> None:
        if group["differentiable"]:
            raise ValueError("fast_adamw cannot be differentiable")
        params = [param for param in group["params"] if param.grad is not None]
        if not params:
            return
        grads, states = [param.grad for param in params], [self.state[param] for param in params]
        names = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 3 if group["amsgrad"] else 2]
        for param, grad, state in zip(params, grads, states, strict=True):
            if grad.layout != torch.strided:
                raise ValueError("fast_adamw takes no sparse gradients: see torch.optim.SparseAdam")
            if type(grad) is not torch.Tensor and not isinstance(grad, torch.nn.Parameter):
                raise ValueError(f"fast_adamw takes plain tensors, not {type(grad).__name__}")
            if not state:
                state["step"] = param.new_zeros((), dtype=torch.float32)
                state.update({name: torch.zeros_like(param) for name in names})
        steps, *moments = ([state[name] for state in states] for name in ("step", *names))
        lr = group["lr"]
        if torch.compiler.is_compiling() and not isinstance(lr, torch.Tensor):
            lr = steps[0].new_ones((), dtype=torch.float64) * lr  # or each rate would compile anew
        settings = (
            *(lr, *group["betas"], group["eps"], group["weight_decay"]),
            *(1.0 if grad_scale is None else grad_scale, 0.0 if found_inf is None else found_inf),
        )
        numbers = [0.0 if isinstance(x, torch.Tensor) else float(x) for x in settings]
        tensors = [x if isinstance(x, torch.Tensor) else None for x in settings]
        maxima = moments[2] if group["amsgrad"] else []
        adamw_step(steps, params, grads, *moments[:2], maxima, numbers, tensors, group["maximize"])


def fast_adamw(
    params: Iterable[Any],
    lr: float | torch.Tensor = 1e-3,
    betas: tuple[Any, Any] = (0.9, 0.999),
    eps: float = 1e-8,
    weight_decay: float = 1e-2,
    amsgrad: bool = False,
    *,
    maximize: bool = False,
    foreach: bool | None = None,
    capturable: bool = False,
    differentiable: bool = False,
    fused: bool | None = None,
) -> torch.optim.Optimizer:
    """Return an AdamW optimizer. `foreach`, `capturable` and `fused` change no step."""
    if differentiable:
        raise ValueError("fast_adamw cannot be differentiable")
    options = {"maximize": maximize, "capturable": capturable, "fused": True}
    return FastAdamW(params, lr, betas, eps, weight_decay, amsgrad, **options)


def run(steps: int = 2) -> bool:
    """Return whether a few steps match `torch.optim.AdamW`'s, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ours = [torch.randn(shape, device=device) for shape in ((50, 30), (7,))]
    theirs = [param.clone() for param in ours]
    optimizers = fast_adamw(ours, lr=0.1), torch.optim.AdamW(theirs, lr=0.1)
    for _ in range(steps):
        for x, y in zip(ours, theirs, strict=True):
            x.grad = y.grad = torch.randn_like(x)
        for optimizer in optimizers:
            optimizer.step()
    # Each step rounds a parameter twice, and an update of about 0.1 a few times.
    margins = {"rtol": 5e-7 * steps, "atol": 2e-7 * steps}
    return all(torch.allclose(x, y, **margins) for x, y in zip(ours, theirs, strict=True))


if __name__ == "__main__":
    print(run())
