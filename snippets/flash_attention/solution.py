# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""FlashAttention's forward pass: tiled attention that skips hidden keys, and shares key heads."""

import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

# Both fit in 64 KB of shared memory.
SINGLE = {"BLOCK_M": 32, "BLOCK_N": 32, "num_warps": 4, "num_stages": 1}
HALF = {"BLOCK_M": 64, "BLOCK_N": 32, "num_warps": 4, "num_stages": 2}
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
    q_desc, out_desc, k_desc, v_desc, scale, H, L, S, group,
    CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of one head. The grid is 1-D: B * H * cdiv(L, BLOCK_M) programs.

    q and out are (B, H, L, D), in blocks of (1, 1, BLOCK_M, BLOCK_D). k and v are
    (B, H / group, S, D), in blocks of (1, 1, BLOCK_N, BLOCK_D).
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
    out = acc / total[:, None]
    out_desc.store([b, h, m, 0], out.to(q.dtype).reshape(1, 1, BLOCK_M, BLOCK_D))


def aligned(x: torch.Tensor) -> torch.Tensor:
    """Return `x` if a descriptor can describe it, else a copy that one can."""
    steps = [stride * x.element_size() for stride in x.stride()[:3]]
    if x.stride(3) == 1 and all(steps) and math.gcd(x.data_ptr(), *steps) % 16 == 0:
        return x
    return x.new_empty(x.shape).copy_(x)


def describe(config: dict[str, int], block: str, *tensors: torch.Tensor) -> list[TensorDescriptor]:
    """Return descriptors that move `config[block]` rows of one head of each aligned tensor."""
    shape = [1, 1, config[block], config["BLOCK_D"]]
    return [TensorDescriptor.from_tensor(x.detach(), shape) for x in tensors]


def check(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, enable_gqa: bool) -> None:
    """Raise a ValueError unless the kernel can take these tensors."""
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


def flash_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """Return what `scaled_dot_product_attention` does, for inputs that need no gradient.

    `query` is (B, H, L, D). `key` and `value` are (B, H_KV, S, D).
    """
    check(query, key, value, enable_gqa)
    if scale is not None and not scale > 0:
        raise ValueError(f"scale must be positive, got {scale}")
    if torch.is_grad_enabled() and any(x.requires_grad for x in (query, key, value)):
        raise ValueError("flash_attention has no gradient: use flash_attention_backward")
    if query.numel() == 0 or key.numel() == 0:
        return torch.zeros_like(query)
    (B, H, L, D), (_, H_KV, S, _) = query.shape, key.shape
    scale = float(scale or D**-0.5)

    config = CONFIGS[query.dtype] | {"BLOCK_D": max(16, triton.next_power_of_2(D))}
    query, key, value = aligned(query), aligned(key), aligned(value)
    out = torch.empty_like(query)
    descs = describe(config, "BLOCK_M", query, out) + describe(config, "BLOCK_N", key, value)
    grid = (B * H * triton.cdiv(L, config["BLOCK_M"]),)
    with torch.cuda.device(query.get_device()):
        flash_attention_kernel[grid](*descs, scale, H, L, S, H // H_KV, bool(is_causal), **config)
    return out


def run(B: int = 1, H: int = 2, L: int = 70, D: int = 64) -> bool:
    """Return whether `flash_attention` matches plain attention, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(B, H, L, D, device=device) for _ in range(3))
    scores = q.double() @ k.double().transpose(2, 3) * D**-0.5
    positions = torch.arange(L, device=device)
    scores = scores.masked_fill(positions > positions[:, None], -math.inf)
    expected = (torch.softmax(scores, dim=-1) @ v.double()).float()
    # An average of values near 1, with weights good to about 1e-6. TF32 would miss by 1e-3.
    return torch.allclose(flash_attention(q, k, v, is_causal=True), expected, rtol=0, atol=1e-5)


if __name__ == "__main__":
    print(run())
