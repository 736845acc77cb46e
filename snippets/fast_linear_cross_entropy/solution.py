# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_linear_cross_entropy(input, weight, target)` replaces a model's last layer and its loss:
`F.cross_entropy(F.linear(input, weight), target)`. It holds the logits of a chunk of rows at a
time, and turns them into their gradient where they lie. The products are torch's own.

It refuses float64, probabilities as targets, a class weight that needs a gradient, and a second
derivative. A target that is neither a class nor `ignore_index` gives NaN, where torch asserts.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for

MOST_BYTES = 2**30  # of logits at a time. Each further chunk rereads the weight and its gradient
WHOLE_BYTES = 2**27  # logits smaller than this are not worth the launches of a second chunk
NARROW_SUMS = 4  # chunks whose gradients may be summed in bfloat16, at a rounding each
BLOCK = 16384  # classes a step. Fewer let more rows run at once, which then push each other from L2
ALIGN = 64  # a row of logits is padded to a multiple of this, or cuBLAS takes a far slower kernel


@triton.jit
def load_logits(z_ptrs, bias_ptr, cols, mask, V, POLICY: tl.constexpr):
    """Return a block of logits in float32, with the bias added, and -inf past the last class."""
    z = tl.load(z_ptrs + cols, mask, 0.0, eviction_policy=POLICY).to(tl.float32)
    if bias_ptr is not None:
        z += tl.load(bias_ptr + cols, cols < V, 0.0).to(tl.float32)
    return tl.where(cols < V, z, float("-inf"))


@triton.jit
def load_class_weights(class_ptr, cols, V):
    """Return these classes' weights, and 0 for what is no class."""
    inside = (cols >= 0) & (cols < V)
    weights = inside if class_ptr is None else tl.load(class_ptr + cols, inside, 0.0)
    return weights.to(tl.float32)


@triton.jit(do_not_specialize=["first", "count", "M", "stride_gain", "ignore_index"])
def fast_linear_cross_entropy_kernel(
    z_ptr, bias_ptr, class_ptr, target_ptr, gain_ptr, terms_ptr,
    first, count, M, V, width, stride_gain, ignore_index, smoothing,
    SMOOTH: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Take ROWS rows of z, the (count, width) logits of rows `first` onward, of M in all.

    Store each row's loss and its weight in the mean in the (2, M) terms. If there is a gain,
    overwrite the logits with their gradient times the gain.
    """
    local = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    rows, live, z_ptrs = first + local, local < count, z_ptr + local * width
    lanes = tl.arange(0, BLOCK)[None, :]
    target = tl.load(target_ptr + rows, live, 0).to(tl.int64)
    kept, known = target != ignore_index, (target >= 0) & (target < V)
    target = tl.where(known, target, 0).to(tl.int32)
    picked = load_logits(z_ptrs, bias_ptr, target, live, V, "")
    share = tl.where(known, load_class_weights(class_ptr, target, V), float("nan"))

    # The lowest finite float32, not -inf: a block of only -inf must not give -inf - -inf.
    top = tl.full((ROWS, 1), -3.4028234663852886e38, tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)  # of exp(z - top)
    gaps = tl.zeros((ROWS, 1), tl.float32)  # of class weight * (top - z), for smoothing
    mass = 0.0  # of the class weights
    for start in range(0, width, BLOCK):
        cols = start + lanes
        z = load_logits(z_ptrs, bias_ptr, cols, live & (cols < width), V, "")
        new_top = tl.maximum(top, tl.max(z, 1, keep_dims=True))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(z - new_top), 1, keep_dims=True)
        if SMOOTH:
            weights = load_class_weights(class_ptr, cols, V)
            gaps += mass * (new_top - top)
            gaps += tl.sum(weights * tl.where(cols < V, new_top - z, 0.0), 1, keep_dims=True)
            mass += tl.sum(weights)
        top = new_top

    # The smoothed target puts `hard` on the target's class, and `soft` times its weight on each.
    hard, soft = (1 - smoothing) * share, smoothing / V
    loss = hard * ((top - picked) + tl.log(total))
    if SMOOTH:
        loss += soft * (gaps + mass * tl.log(total))
    tl.store(terms_ptr + rows, tl.where(kept, loss, 0.0), live)
    tl.store(terms_ptr + M + rows, tl.where(kept, share, 0.0), live)

    if gain_ptr is not None:
        gain = tl.load(gain_ptr + rows * stride_gain, live, 0.0).to(tl.float32)
        hard, soft = tl.where(kept, gain * hard, 0.0), tl.where(kept, gain * soft, 0.0)
        scale = tl.div_rn(hard + soft * mass, total)
        tl.debug_barrier()  # every thread has read the target's logit before one overwrites it
        steps = tl.cdiv(width, BLOCK)
        for step in range(steps):  # from the end, which is the likeliest to be in the cache still
            cols = (steps - 1 - step) * BLOCK + lanes
            mask = live & (cols < width)
            z = load_logits(z_ptrs, bias_ptr, cols, mask, V, "evict_first")
            dz = tl.exp(z - top) * scale - tl.where(cols == target, hard, 0.0)
            if SMOOTH:
                dz -= soft * load_class_weights(class_ptr, cols, V)
            tl.store(z_ptrs + cols, dz, mask)


@triton.jit(do_not_specialize=["M"])
def reduce_losses_kernel(terms_ptr, out_ptr, M, MEAN: tl.constexpr, BLOCK: tl.constexpr):
    """In one program, store the sum of the losses, over the sum of their weights if MEAN."""
    losses, shares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, M, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        losses += tl.load(terms_ptr + rows, rows < M, 0.0)
        shares += tl.load(terms_ptr + M + rows, rows < M, 0.0)
    tl.store(out_ptr, tl.div_rn(tl.sum(losses), tl.sum(shares)) if MEAN else tl.sum(losses))


@triton.jit(do_not_specialize_on_alignment=["dloss_ptr"])
def scale_gradient_kernel(
    grad_ptr, out_ptr, dloss_ptr, owed_ptr, n, IN_PLACE: tl.constexpr, BLOCK: tl.constexpr
):
    """Store grad * dloss * owed. In place, a factor of 1 leaves nothing to read or write."""
    factor = tl.load(dloss_ptr).to(tl.float32) * tl.load(owed_ptr)
    if factor != 1 or not IN_PLACE:
        for block in range(tl.program_id(0), tl.cdiv(n, BLOCK), tl.num_programs(0)):
            offs = tl.cast(block, tl.int64) * BLOCK + tl.arange(0, BLOCK)
            grad = tl.load(grad_ptr + offs, offs < n).to(tl.float32)
            tl.store(out_ptr + offs, grad * factor, offs < n)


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
    if compiled := KEPT.get(key):
        compiled[grid](*tensors, *scalars)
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
def plan(M: int, V: int, itemsize: int, chunk_size: int) -> tuple[int, int, int, int, int]:
    """Return a chunk's rows and their padded width; then a program's rows, block and warps."""
    width = V if V % 16 == 0 else -(-V // ALIGN) * ALIGN
    if not chunk_size:
        size = M * width * itemsize
        chunks = 1 if size <= WHOLE_BYTES else max(2, -(-size // MOST_BYTES))
        chunk_size = -(-M // (chunks * 128)) * 128  # even chunks, of whole tiles of the products
    block = min(triton.next_power_of_2(width), BLOCK)
    rows = max(1, 2048 // block)
    return max(1, min(chunk_size, M)), width, rows, block, max(4, block // 1024)


def gradient_dtype(tensor: Tensor, compute: torch.dtype) -> torch.dtype:
    """Return the dtype in which a gradient waits for the backward pass. float16 lacks the range."""
    return compute if tensor.dtype == compute == torch.bfloat16 else torch.float32


def gains(
    target: Tensor, class_weight: Tensor | None, ignore_index: int, mean: bool, half: bool
) -> tuple[Tensor, Tensor]:
    """Return what to multiply the logits' gradient by now, and what is still owed afterwards."""
    gain = owed = target.new_ones((), dtype=torch.float32)
    if mean:
        shares = target != ignore_index
        if class_weight is not None:
            shares = shares * class_weight[target.clamp(0, len(class_weight) - 1)]
        gain = shares.sum(dtype=torch.float32).reciprocal()
    if not half:
        return gain, owed
    # A loss scale comes too late to save small float16 gradients, so fill the format's range now.
    largest = owed if class_weight is None else class_weight.abs().max().float().clamp(min=1e-30)
    lift = 2**14 / largest
    return torch.where(gain.isinf(), gain, lift), torch.where(gain.isinf(), owed, gain / lift)


def multiply(a: Tensor, b: Tensor, out: Tensor, add: bool = False) -> None:
    """Store a @ b in `out`, which may be float32 when they are not, or add it to `out`."""
    if INTERPRETED:  # only a GPU has out_dtype
        a, b = a.to(out.dtype), b.to(out.dtype)
    wider = {} if out.dtype == a.dtype else {"out_dtype": out.dtype}
    if add:
        torch.addmm(out, a, b, out=out, **wider)
    else:
        torch.mm(a, b, out=out, **wider)


def padded(weight: Tensor, width: int, dtype: torch.dtype) -> Tensor:
    """Return the weight in this dtype, with rows of zeros up to `width`, in at most one copy."""
    V, H = weight.shape
    if width == V:
        return weight if weight.dtype == dtype else weight.to(dtype)
    copy = weight.new_empty((width, H), dtype=dtype)
    copy[:V], copy[V:] = weight, 0
    return copy


def fake_pass(
    x: Tensor, weight: Tensor, bias: Any, target: Tensor, class_weight: Any, dloss: Any,
    wanted: list[bool], ignore_index: int, reduction: str, smoothing: float, chunk_size: int,
    compute: torch.dtype, dtype: torch.dtype,
) -> list[Tensor]:  # fmt: skip
    loss = x.new_empty(target.shape if reduction == "none" else (), dtype=dtype)
    leaves = [t for t, want in zip((x, weight, bias), wanted, strict=True) if want]
    grads = [t.new_empty(t.shape, dtype=gradient_dtype(t, compute)) for t in leaves]
    return [loss, x.new_empty((), dtype=torch.float32), *grads] if grads else [loss]


@opaque(fake_pass)
def linear_cross_entropy_pass(
    x: Tensor, weight: Tensor, bias: Tensor | None, target: Tensor, class_weight: Tensor | None,
    dloss: Tensor | None, wanted: list[bool], ignore_index: int, reduction: str, smoothing: float,
    chunk_size: int, compute: torch.dtype, dtype: torch.dtype,
) -> list[Tensor]:  # fmt: skip
    """Return the loss of the (M, H) x. If `wanted` asks for the gradient of x, weight or bias,
    a factor follows, and then those gradients, which are yet to be multiplied by it.

    `dloss` is the gradient of each row's loss, and is given only if they are not reduced.
    """
    M, V = x.shape[0], weight.shape[0]
    chunk, width, rows, block, warps = plan(M, V, compute.itemsize, chunk_size)
    bias, target, class_weight = (
        t if t is None else t.contiguous() for t in (bias, target, class_weight)
    )
    gain = owed = dx = dw = db = None
    if any(wanted):
        half = compute == torch.float16 and dloss is None
        gain, owed = gains(target, class_weight, ignore_index, reduction == "mean", half)
        gain = gain if dloss is None else dloss
        if wanted[0]:
            dx = x.new_empty(x.shape, dtype=gradient_dtype(x, compute))
        if wanted[1]:
            sums = torch.float32 if M / chunk > NARROW_SUMS else gradient_dtype(weight, compute)
            dw = (x.new_empty if M else x.new_zeros)((width, x.shape[1]), dtype=sums)
        if wanted[2]:
            db = x.new_zeros(width, dtype=torch.float32)

    w, terms = padded(weight, width, compute), x.new_empty((2, M), dtype=torch.float32)
    z = x.new_empty((chunk, width), dtype=compute)
    stride_gain = 0 if dloss is None else dloss.stride(0)
    for first in range(0, M, chunk):
        count = min(chunk, M - first)
        part = x if count == M else x[first : first + count]
        part = part if part.dtype == compute else part.to(compute)
        z = z if count == chunk else z[:count]
        torch.mm(part, w.t(), out=z)
        launch(
            fast_linear_cross_entropy_kernel, (-(-count // rows), 1, 1),
            (z, bias, class_weight, target, gain, terms),
            (first, count, M, V, width, stride_gain, ignore_index, smoothing, smoothing > 0, rows,
             block), warps,
        )  # fmt: skip
        if dx is not None:
            multiply(z, w, dx[first : first + count])
        if dw is not None:
            multiply(z.t(), part, dw, add=first > 0)
        if db is not None:
            db += z.sum(0, dtype=torch.float32)
    del z, w  # before a sum in float32 is narrowed, which takes memory of its own

    if reduction == "none":
        loss = terms[0].to(dtype, copy=True)
    else:
        loss = x.new_empty((), dtype=dtype)
        launch(reduce_losses_kernel, (1, 1, 1), (terms, loss), (M, reduction == "mean", 4096), 16)
    if owed is None:
        return [loss]
    made = [(g, t) for g, t in ((dx, x), (dw, weight), (db, bias)) if g is not None]
    return [loss, owed, *(g[: len(t)].to(gradient_dtype(t, compute)) for g, t in made)]


def scaled(grad: Tensor, dloss: Tensor, owed: Tensor, dtype: torch.dtype) -> Tensor:
    """Return grad * dloss * owed in this dtype. It uses up `grad`, unless it is being compiled."""
    if torch.compiler.is_compiling():
        return (grad.float() * (dloss.float() * owed)).to(dtype)
    out, n = grad if grad.dtype == dtype else torch.empty_like(grad, dtype=dtype), grad.numel()
    grid = (min(-(-n // 4096), 2048), 1, 1)  # enough to fill a GPU, yet quick to have nothing to do
    launch(scale_gradient_kernel, grid, (grad, out, dloss, owed), (n, out is grad, 4096), 8)
    return out


class LinearCrossEntropy(torch.autograd.Function):
    """A mean or a sum has its gradients made at once, which saves making the logits again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Any, *rest: Any) -> Tensor:
        target, class_weight, ctx.wanted, ctx.options = rest
        ctx.save_for_backward(x, weight, bias, target, class_weight)
        now = [False] * 3 if ctx.options[1] == "none" else ctx.wanted
        loss, *made = linear_cross_entropy_pass(
            x, weight, bias, target, class_weight, None, now, *ctx.options
        )
        ctx.made = made
        return loss

    @staticmethod
    def backward(ctx: Any, dloss: Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_linear_cross_entropy has no second derivative")
        saved, made, each = ctx.saved_tensors, ctx.made, dloss if dloss.ndim else None
        if not made:
            made = linear_cross_entropy_pass(*saved, each, ctx.wanted, *ctx.options)[1:]
        elif not torch.compiler.is_compiling():
            ctx.made = []  # they become the caller's, so another backward pass makes them anew
        owed, waiting, grads = made[0], list(made[1:]), []
        for leaf, want in zip(saved[:3], ctx.wanted, strict=True):
            if not want:
                grads.append(None)
            elif each is None:
                grads.append(scaled(waiting.pop(0), dloss, owed, leaf.dtype))
            else:
                grads.append(waiting.pop(0).to(leaf.dtype))
        return *grads, None, None, None, None


def check_tensors(
    input: Tensor, weight: Tensor, target: Tensor, bias: Any, class_weight: Any, autocast: bool
) -> None:
    """Raise an error that says why these tensors cannot be taken, if they cannot."""
    if weight.ndim != 2 or input.shape[-1:] != weight.shape[1:] or weight.shape[0] == 0:
        shapes = f"{tuple(input.shape)} and {tuple(weight.shape)}"
        raise ValueError(f"the shapes must be (..., H) and (V, H) with V > 0, got {shapes}")
    if target.dtype != torch.int64:
        raise ValueError(f"the target must be class indices of dtype int64, got {target.dtype}")
    if target.shape != input.shape[:-1]:
        raise ValueError(f"the target's shape must be {input.shape[:-1]}, got {target.shape}")
    if weight.shape[0] > 2**30 or target.numel() > 2**30:
        raise ValueError("the shape is past the limit of 2**30 rows and 2**30 classes")
    if not (input.is_cuda or INTERPRETED):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    device = input.device
    for t in (weight, target, bias, class_weight):
        if t is not None and t.device != device:
            raise ValueError(f"the devices must match, got {device} and {t.device}")
    for name, t in (("bias", bias), ("class_weight", class_weight)):
        if t is not None and t.shape != weight.shape[:1]:
            raise ValueError(f"the shape of {name} must be ({len(weight)},), got {tuple(t.shape)}")
    for t in (input, weight, bias, class_weight):
        if t is not None and t.dtype not in DTYPES:
            raise ValueError(f"the dtype must be one of {DTYPES}, got {t.dtype}")
    for t in (weight, bias):
        if t is not None and t.dtype != input.dtype and not autocast:
            raise ValueError(f"without autocast, dtypes must match, got {input.dtype}, {t.dtype}")
    if class_weight is not None and class_weight.requires_grad and torch.is_grad_enabled():
        raise ValueError("class_weight has no gradient, as in torch: detach it")


def fast_linear_cross_entropy(
    input: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    *,
    class_weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    dtype: torch.dtype | None = None,
    chunk_size: int | None = None,
) -> Tensor:
    """Return the cross-entropy of `F.linear(input, weight, bias)`, with the classes last.

    input is (..., H), weight is (V, H), and target is (...). `class_weight` is what
    `F.cross_entropy` calls `weight`. `dtype` is the loss's: by default the input's, or float32
    under autocast. `chunk_size` is how many rows' logits are held at a time.
    """
    kind = "cuda" if input.is_cuda else "cpu"
    autocast = torch.is_autocast_enabled(kind)
    check_tensors(input, weight, target, bias, class_weight, autocast)
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, got {label_smoothing}")
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"chunk_size must be positive, got {chunk_size}")
    if dtype is None:
        dtype = torch.float32 if autocast else input.dtype
    elif dtype not in DTYPES:
        raise ValueError(f"the loss's dtype must be one of {DTYPES}, got {dtype}")

    compute = torch.get_autocast_dtype(kind) if autocast else input.dtype
    options = (ignore_index, reduction, float(label_smoothing), chunk_size or 0, compute, dtype)
    x, labels = input, target
    if input.ndim != 2:
        x, labels = input.reshape(target.numel(), input.shape[-1]), target.reshape(-1)
    tracking = torch.is_grad_enabled()
    wanted = [tracking and t is not None and t.requires_grad for t in (x, weight, bias)]
    tensors = (x, weight, bias, labels, class_weight)
    if any(wanted):
        loss = LinearCrossEntropy.apply(*tensors, wanted, options)
    else:
        loss = linear_cross_entropy_pass(*tensors, None, wanted, *options)[0]
    return loss.view(target.shape) if reduction == "none" else loss


def run(M: int = 24, H: int = 32, V: int = 1000) -> bool:
    """Return whether the loss and its gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, H, device=device, requires_grad=True)
    weight = (torch.randn(V, H, device=device) / H**0.5).requires_grad_()
    target = torch.randint(V, (M,), device=device)
    target[1::3] = -100
    ours = fast_linear_cross_entropy(x, weight, target, chunk_size=10)
    theirs = torch.nn.functional.cross_entropy(x @ weight.t(), target)
    results = [[loss, *torch.autograd.grad(loss, (x, weight))] for loss in (ours, theirs)]
    # A few float32 roundings of the largest terms, which are near 1 / M.
    return all(torch.allclose(a, b, 1e-5, 1e-5 / M) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
