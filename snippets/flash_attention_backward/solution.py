# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""FlashAttention with its backward pass, which computes the scores again instead of saving them."""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

# With these, all three kernels fit in 64 KB of shared memory.
SINGLE = {"BLOCK_M": 32, "BLOCK_N": 16, "num_warps": 4, "num_stages": 1}
HALF = {"BLOCK_M": 32, "BLOCK_N": 32, "num_warps": 8, "num_stages": 2}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def visible(m, n, S, CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """Return the mask of the keys from n on, of S in all, that the queries from m on may see."""
    offs_m, offs_n = m + tl.arange(0, BLOCK_M)[:, None], n + tl.arange(0, BLOCK_N)[None, :]
    seen = offs_n < S
    if CAUSAL:
        seen = seen & (offs_n <= offs_m)
    return seen


@triton.jit
def flash_attention_kernel(
    q_desc, out_desc, lse_desc, k_desc, v_desc, scale, H, L, S, group,
    CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of one head. The grid is 1-D: B * H * cdiv(L, BLOCK_M) programs.

    q and out are (B, H, L, D), in blocks of (1, 1, BLOCK_M, BLOCK_D). k and v are
    (B, H / group, S, D), in blocks of (1, 1, BLOCK_N, BLOCK_D).
    lse, (B, H, L) in blocks of (1, 1, BLOCK_M), gets log of each row's sum of exp(score * scale).
    """
    scale = tl.cast(scale, tl.float32)  # torch.compile passes a float64
    pid, tiles = tl.program_id(0), tl.cdiv(L, BLOCK_M)
    head, m = pid // tiles, pid % tiles * BLOCK_M
    b, h = head // H, head % H
    q = q_desc.load([b, h, m, 0]).reshape(BLOCK_M, BLOCK_D)
    last_stop = tl.minimum(S, m + BLOCK_M) if CAUSAL else S  # no query here sees a key from it on

    top = tl.full((BLOCK_M,), LOWEST, dtype=tl.float32)
    total = tl.zeros((BLOCK_M,), dtype=tl.float32)
    acc = tl.zeros((BLOCK_M, BLOCK_D), dtype=tl.float32)
    for n in range(0, last_stop, BLOCK_N):
        k = k_desc.load([b, h // group, n, 0]).reshape(BLOCK_N, BLOCK_D)
        scores = tl.dot(q, k.T, input_precision="ieee") * scale  # (BLOCK_M, BLOCK_N)
        scores = tl.where(visible(m, n, S, CAUSAL, BLOCK_M, BLOCK_N), scores, float("-inf"))

        new_top = tl.maximum(top, tl.max(scores, axis=1))
        p, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        v = v_desc.load([b, h // group, n, 0]).reshape(BLOCK_N, BLOCK_D)
        acc = tl.dot(p.to(v.dtype), v, acc * shrink[:, None], input_precision="ieee")

    total = tl.where(total == 0, 1.0, total)  # a row with no finite score gives zeros
    lse_desc.store([b, h, m], (top + tl.log(total)).reshape(1, 1, BLOCK_M))
    out = acc / total[:, None]
    out_desc.store([b, h, m, 0], out.to(q.dtype).reshape(1, 1, BLOCK_M, BLOCK_D))


@triton.jit
def query_gradient_kernel(
    q_desc, out_desc, dout_desc, dq_desc, lse_desc, delta_desc, k_desc, v_desc,
    scale, H, L, S, group,
    CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of dq, on the forward kernel's grid. dout and dq are shaped like q.

    delta, shaped like lse, gets each row's sum of dout * out.
    """
    scale = tl.cast(scale, tl.float32)  # torch.compile passes a float64
    pid, tiles = tl.program_id(0), tl.cdiv(L, BLOCK_M)
    head, m = pid // tiles, pid % tiles * BLOCK_M
    b, h = head // H, head % H
    out = out_desc.load([b, h, m, 0]).reshape(BLOCK_M, BLOCK_D)
    dout = dout_desc.load([b, h, m, 0]).reshape(BLOCK_M, BLOCK_D)
    delta = tl.sum(dout.to(tl.float32) * out.to(tl.float32), axis=1)
    delta_desc.store([b, h, m], delta.reshape(1, 1, BLOCK_M))
    lse = lse_desc.load([b, h, m]).reshape(BLOCK_M)
    q = q_desc.load([b, h, m, 0]).reshape(BLOCK_M, BLOCK_D)
    last_stop = tl.minimum(S, m + BLOCK_M) if CAUSAL else S

    dq = tl.zeros((BLOCK_M, BLOCK_D), dtype=tl.float32)
    for n in range(0, last_stop, BLOCK_N):
        k = k_desc.load([b, h // group, n, 0]).reshape(BLOCK_N, BLOCK_D)
        v = v_desc.load([b, h // group, n, 0]).reshape(BLOCK_N, BLOCK_D)
        p = tl.exp(tl.dot(q, k.T, input_precision="ieee") * scale - lse[:, None])
        p = tl.where(visible(m, n, S, CAUSAL, BLOCK_M, BLOCK_N), p, 0.0)
        ds = p * (tl.dot(dout, v.T, input_precision="ieee") - delta[:, None])
        dq = tl.dot(ds.to(k.dtype), k, dq, input_precision="ieee")
    dq *= scale
    dq_desc.store([b, h, m, 0], dq.to(q.dtype).reshape(1, 1, BLOCK_M, BLOCK_D))


@triton.jit
def flash_attention_backward_kernel(
    q_desc, dout_desc, lse_desc, delta_desc, k_desc, v_desc, dk_desc, dv_desc,
    scale, H, L, S, group,
    CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_N rows of dk and dv, which are shaped like k, from lse and delta.

    The grid is 1-D: B * (H / group) * cdiv(S, BLOCK_N) programs.
    """
    scale = tl.cast(scale, tl.float32)  # torch.compile passes a float64
    pid, tiles = tl.program_id(0), tl.cdiv(S, BLOCK_N)
    head, n = pid // tiles, pid % tiles * BLOCK_N
    b, h_kv = head // (H // group), head % (H // group)
    k = k_desc.load([b, h_kv, n, 0]).reshape(BLOCK_N, BLOCK_D)
    v = v_desc.load([b, h_kv, n, 0]).reshape(BLOCK_N, BLOCK_D)

    dk = tl.zeros((BLOCK_N, BLOCK_D), dtype=tl.float32)
    dv = tl.zeros((BLOCK_N, BLOCK_D), dtype=tl.float32)
    for h in range(h_kv * group, (h_kv + 1) * group):  # every query head that read these keys
        for m in range(n // BLOCK_M * BLOCK_M if CAUSAL else 0, L, BLOCK_M):
            q = q_desc.load([b, h, m, 0]).reshape(BLOCK_M, BLOCK_D)
            dout = dout_desc.load([b, h, m, 0]).reshape(BLOCK_M, BLOCK_D)
            lse = lse_desc.load([b, h, m]).reshape(BLOCK_M)
            delta = delta_desc.load([b, h, m]).reshape(BLOCK_M)
            p = tl.exp(tl.dot(q, k.T, input_precision="ieee") * scale - lse[:, None])
            p = tl.where(visible(m, n, S, CAUSAL, BLOCK_M, BLOCK_N), p, 0.0)
            ds = p * (tl.dot(dout, v.T, input_precision="ieee") - delta[:, None])
            dv = tl.dot(p.to(v.dtype).T, dout, dv, input_precision="ieee")
            dk = tl.dot(ds.to(k.dtype).T, q, dk, input_precision="ieee")
    dk *= scale
    dk_desc.store([b, h_kv, n, 0], dk.to(k.dtype).reshape(1, 1, BLOCK_N, BLOCK_D))
    dv_desc.store([b, h_kv, n, 0], dv.to(v.dtype).reshape(1, 1, BLOCK_N, BLOCK_D))


def aligned(x: torch.Tensor) -> torch.Tensor:
    """Return `x` if a descriptor can describe it, else a copy that one can."""
    steps = [stride * x.element_size() for stride in x.stride()[:3]]
    if x.stride(3) == 1 and all(steps) and math.gcd(x.data_ptr(), *steps) % 16 == 0:
        return x
    return x.new_empty(x.shape).copy_(x)


def row_statistics(q: torch.Tensor) -> torch.Tensor:
    """Return an empty float32 (B, H, L) whose heads start at multiples of 16 bytes."""
    B, H, L, _ = q.shape
    return q.new_empty((B, H, triton.cdiv(L, 4) * 4), dtype=torch.float32)[:, :, :L]


def describe(config: dict[str, int], block: str, *tensors: torch.Tensor) -> list[TensorDescriptor]:
    """Return descriptors that move `config[block]` rows of one head of each aligned tensor."""
    shape = [1, 1, config[block], config["BLOCK_D"]]
    return [TensorDescriptor.from_tensor(x.detach(), shape[: x.ndim]) for x in tensors]


def check(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, enable_gqa: bool) -> None:
    """Raise a ValueError unless the kernels can take these tensors."""
    if not q.ndim == k.ndim == 4 or k.shape != v.shape or q.shape[::3] != k.shape[::3]:
        raise ValueError("the shapes must be (B, H, L, D) and twice (B, H_KV, S, D)")
    (B, H, L, D), (_, H_KV, S, _) = q.shape, k.shape
    if H != H_KV and not (enable_gqa and H_KV and H % H_KV == 0):
        raise ValueError(f"H_KV = {H_KV} must equal H = {H}, or divide it with enable_gqa=True")
    if not q.dtype == k.dtype == v.dtype or q.dtype not in CONFIGS:
        raise ValueError(f"the dtypes must match and be one of {[*CONFIGS]}")
    if not q.device == k.device == v.device or not (q.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("the device must be one GPU, or the CPU with TRITON_INTERPRET=1")
    if D not in range(8, 129, 8) or max(B * H * L, B * H_KV * S) > 2**30:
        raise ValueError("the limits are 2**30 rows, and a head size of 8, 16, 24 and so on to 128")


class Attention(torch.autograd.Function):
    """Ties the three kernels to autograd."""

    @staticmethod
    def forward(
        ctx: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool, scale: float
    ) -> torch.Tensor:
        if q.numel() == 0 or k.numel() == 0:
            ctx.save_for_backward(q, k, v, None, None)
            return torch.zeros_like(q)
        (B, H, L, D), (_, H_KV, S, _) = q.shape, k.shape
        ctx.scalars = (scale, H, L, S, H // H_KV, causal)
        ctx.config = config = CONFIGS[q.dtype] | {"BLOCK_D": max(16, triton.next_power_of_2(D))}
        q, k, v = aligned(q), aligned(k), aligned(v)
        out, lse = torch.empty_like(q), row_statistics(q)
        descs = describe(config, "BLOCK_M", q, out, lse) + describe(config, "BLOCK_N", k, v)
        grid = (B * H * triton.cdiv(L, config["BLOCK_M"]),)
        with torch.cuda.device(q.get_device()):
            flash_attention_kernel[grid](*descs, *ctx.scalars, **config)
        ctx.save_for_backward(q, k, v, out, lse)
        return out

    @staticmethod
    def backward(ctx: Any, dout: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("flash_attention_backward has no second derivative")
        q, k, v, out, lse = ctx.saved_tensors
        if out is None:
            return torch.zeros_like(q), torch.zeros_like(k), torch.zeros_like(v), None, None
        (B, H, L, _), (_, H_KV, S, _) = q.shape, k.shape
        dout = aligned(dout)  # autograd may pass any view: that of out.sum() has strides of 0
        dq, dk, dv = torch.empty_like(q), torch.empty_like(k), torch.empty_like(v)
        delta, config = row_statistics(q), ctx.config

        descs = describe(config, "BLOCK_M", q, out, dout, dq, lse, delta)
        descs += describe(config, "BLOCK_N", k, v)
        grid = (B * H * triton.cdiv(L, config["BLOCK_M"]),)
        with torch.cuda.device(q.get_device()):
            query_gradient_kernel[grid](*descs, *ctx.scalars, **config)

        descs = describe(config, "BLOCK_M", q, dout, lse, delta)
        descs += describe(config, "BLOCK_N", k, v, dk, dv)
        grid = (B * H_KV * triton.cdiv(S, config["BLOCK_N"]),)
        with torch.cuda.device(q.get_device()):
            flash_attention_backward_kernel[grid](*descs, *ctx.scalars, **config)
        return dq, dk, dv, None, None


def flash_attention_backward(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """Return what `scaled_dot_product_attention` does. It is differentiable once.

    `query` is (B, H, L, D). `key` and `value` are (B, H_KV, S, D).
    """
    check(query, key, value, enable_gqa)
    if scale is not None and not scale > 0:
        raise ValueError(f"scale must be positive, got {scale}")
    scale = float(scale or query.shape[3] ** -0.5)
    return Attention.apply(query, key, value, bool(is_causal), scale)


def run(B: int = 1, H: int = 2, L: int = 40, D: int = 64) -> bool:
    """Return whether the output and all three gradients match those of plain attention."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(B, H, L, D, device=device, requires_grad=True) for _ in range(3))
    dout = torch.randn(B, H, L, D, device=device)
    scores = q.double() @ k.double().transpose(2, 3) * D**-0.5
    positions = torch.arange(L, device=device)
    scores = scores.masked_fill(positions > positions[:, None], -math.inf)
    expected = (torch.softmax(scores, dim=-1) @ v.double()).float()
    results = []
    for out in (flash_attention_backward(q, k, v, is_causal=True), expected):
        results.append([out, *torch.autograd.grad(out, (q, k, v), dout)])
    # Sums of terms near 1, with weights good to about 1e-6. TF32 would miss by 1e-3.
    return all(torch.allclose(a, b, rtol=0, atol=3e-5) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
