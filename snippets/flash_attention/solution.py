# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""FlashAttention's forward pass: softmax(Q @ K.T * scale) @ V, without storing the scores."""

import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
# LARGE timed fastest on an H100 for heads of 128, where two of its programs share a multiprocessor,
# and NARROW for heads of 64. The others fit in 64 KB of shared memory.
LARGE = {"BLOCK_M": 128, "BLOCK_N": 64, "num_warps": 4, "num_stages": 2}
NARROW = {"BLOCK_M": 64, "BLOCK_N": 64, "num_warps": 4, "num_stages": 3}
SMALL = {"BLOCK_M": 64, "BLOCK_N": 32, "num_warps": 4, "num_stages": 2}
SINGLE = {"BLOCK_M": 32, "BLOCK_N": 32, "num_warps": 4, "num_stages": 1}


@triton.jit
def visible(m, n, S, CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """Return the mask of the keys from n on, of S in all, that the queries from m on may see."""
    last = tl.minimum(m + tl.arange(0, BLOCK_M)[:, None], S - 1) if CAUSAL else S - 1
    return n + tl.arange(0, BLOCK_N)[None, :] <= last


@triton.jit(do_not_specialize=["H", "L", "S", "group"])  # one binary for every length
def flash_attention_kernel(
    q_desc, out_desc, k_desc, v_desc, scale, H, L, S, group,
    CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of one head. The grid is 1-D: B * H * cdiv(L, BLOCK_M) programs.

    q and out are (B, H, L, D), in blocks of (1, 1, BLOCK_M, BLOCK_D). k and v are
    (B, H / group, S, D), in blocks of (1, 1, BLOCK_N, BLOCK_D). `scale` includes log2(e).
    """
    # Take together as many heads as have 2**22 elements of keys, and their longest rows first.
    pid, tiles = tl.program_id(0), tl.cdiv(L, BLOCK_M)
    heads = tl.num_programs(0) // tiles
    together = tl.minimum(tl.cdiv(2**22 // BLOCK_D, S), heads // group) * group
    head, tile = tl.swizzle2d(pid // tiles, pid % tiles, heads, tiles, together)
    b, h, m = head // H, head % H, (tiles - 1 - tile) * BLOCK_M
    q = q_desc.load([b, h, m, 0]).reshape(BLOCK_M, BLOCK_D)
    first_stop = tl.minimum(S, m + 1) if CAUSAL else S  # the first row sees the keys before it
    last_stop = tl.minimum(S, m + BLOCK_M) if CAUSAL else S

    top = tl.full((BLOCK_M,), -3e38, dtype=tl.float32)  # finite, since -inf - -inf is NaN
    total = tl.zeros((BLOCK_M,), dtype=tl.float32)
    acc = tl.zeros((BLOCK_M, BLOCK_D), dtype=tl.float32)
    for n in range((last_stop - 1) // BLOCK_N * BLOCK_N, -1, -BLOCK_N):
        k = k_desc.load([b, h // group, n, 0]).reshape(BLOCK_N, BLOCK_D)
        scores = tl.dot(q, k.T, input_precision="ieee")  # (BLOCK_M, BLOCK_N)
        if n + BLOCK_N > first_stop:  # most blocks are seen whole by every row
            scores = tl.where(visible(m, n, S, CAUSAL, BLOCK_M, BLOCK_N), scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1) * scale)
        p = tl.exp2(scores * scale - new_top[:, None])
        shrink = tl.exp2(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        v = v_desc.load([b, h // group, n, 0]).reshape(BLOCK_N, BLOCK_D)
        acc = tl.dot(p.to(v.dtype), v, acc * shrink[:, None], input_precision="ieee")

    total = tl.where(total == 0, 1.0, total)  # a row with no finite score gives zeros
    out = acc * (1 / total)[:, None]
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


def roomy(x: torch.Tensor) -> bool:
    """Return whether the GPU that holds `x` has an H100's 227 KB of shared memory."""
    with torch.cuda.device_of(x):
        return x.is_cuda and triton.runtime.driver.active.get_current_target().arch in (90, 100)


def check(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, enable_gqa: bool) -> None:
    """Raise a ValueError unless the kernel can take these tensors."""
    shapes = [tuple(x.shape) for x in (q, k, v)]
    if q.ndim != 4 or k.ndim != 4 or k.shape != v.shape or shapes[0][::3] != shapes[1][::3]:
        raise ValueError(f"shapes must be (B, H, L, D) and twice (B, H_KV, S, D), got {shapes}")
    (B, H, L, D), (_, H_KV, S, _) = q.shape, k.shape
    if H != H_KV and not (enable_gqa and H_KV and H % H_KV == 0):
        raise ValueError(f"H_KV must equal H, or divide it with enable_gqa=True, got {shapes}")
    if not q.dtype == k.dtype == v.dtype or q.dtype not in DTYPES:
        got = [x.dtype for x in (q, k, v)]
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {got}")
    if not q.device == k.device == v.device:
        raise ValueError(f"devices must match, got {[x.device for x in (q, k, v)]}")
    if not (q.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {q.device}: use a GPU, or set TRITON_INTERPRET=1")
    if D not in range(8, 129, 8):
        raise ValueError(f"the head size must be a multiple of 8 up to the limit of 128, got {D}")
    if max(B * H * L, B * H_KV * S) > 2**30:
        raise ValueError(f"the shapes {shapes} are past the limit of 2**30 rows in all")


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
    scale = (scale or D**-0.5) * math.log2(math.e)  # e**x is 2**(x * log2(e))

    tuned = LARGE if D > 64 else NARROW
    config = SINGLE if query.dtype == torch.float32 else tuned if roomy(query) else SMALL
    config = config | {"BLOCK_D": max(16, triton.next_power_of_2(D))}
    query, key, value = aligned(query), aligned(key), aligned(value)
    out = torch.empty_like(query)
    descs = describe(config, "BLOCK_M", query, out) + describe(config, "BLOCK_N", key, value)
    grid = (B * H * triton.cdiv(L, config["BLOCK_M"]),)
    with torch.cuda.device_of(query):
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
