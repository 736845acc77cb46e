# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Matrix multiplication C = A @ B, with tiles ordered for the L2 cache and sized by autotuning."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
# Smallest first. The tuner skips a tile that needs more shared memory than the GPU has.
CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "GROUP_M": 8}, warps, stages)
    for m, n, k, warps, stages in [
        (64, 64, 32, 4, 3),
        (64, 128, 64, 4, 6),
        (128, 128, 32, 4, 4),
        (128, 256, 64, 8, 3),
    ]
]


def worth_timing(configs: list[triton.Config], args: dict, **_: object) -> list[triton.Config]:
    """Drop the tiles that cannot win, since each costs a compilation."""
    if args["M"] * args["N"] < 512 * 512 or args["a_ptr"].dtype == torch.float32:
        return configs[:1]
    return configs


@triton.autotune(
    CONFIGS[:1] if triton.knobs.runtime.interpret else CONFIGS,  # only a GPU can time them
    key=["m_bucket", "N", "K", "stride_ak", "stride_bn"],
    prune_configs_by={"early_config_prune": worth_timing},
)
@triton.jit
def matmul_grouped_kernel(
    a_ptr, b_ptr, c_ptr, M, N, K, m_bucket,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP_M: tl.constexpr,
):  # fmt: skip
    """Compute one (BLOCK_M, BLOCK_N) tile of C. Only the tuner reads `m_bucket`."""
    # A group is GROUP_M rows of tiles. Ids run down each of its columns, then on to the next.
    tiles_m, tiles_n = (M - 1) // BLOCK_M + 1, (N - 1) // BLOCK_N + 1
    first_m = tl.program_id(0) // (GROUP_M * tiles_n) * GROUP_M
    height = tl.minimum(tiles_m - first_m, GROUP_M)  # the last group may be short
    place = tl.program_id(0) % (GROUP_M * tiles_n)
    tile_m, tile_n = first_m + place % height, place // height

    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    offs_m = tile_m.to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tile_n.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_k = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :].to(tl.int64) * stride_ak
    b_ptrs = b_ptr + offs_k[:, None].to(tl.int64) * stride_bk + offs_n[None, :] * stride_bn

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K - k), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K - k) & (offs_n[None, :] < N), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")
        a_ptrs += BLOCK_K * tl.cast(stride_ak, tl.int64)
        b_ptrs += BLOCK_K * tl.cast(stride_bk, tl.int64)

    c_ptrs = c_ptr + offs_m[:, None] * stride_cm + offs_n[None, :] * stride_cn
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


def matmul_grouped(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Return `a @ b` for shapes (M, K) and (K, N), with any strides."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"shapes must be (M, K) and (K, N), got {a.shape} and {b.shape}")
    if a.dtype != b.dtype or a.dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {a.dtype} and {b.dtype}")
    if a.device != b.device:
        raise ValueError(f"devices must match, got {a.device} and {b.device}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    (M, K), N = a.shape, b.shape[1]
    if K > 2**30:
        raise ValueError(f"K = {K} is past the limit of 2**30: the loop counts in 32 bits")

    c = a.new_empty((M, N))
    if c.numel() == 0:
        return c
    m_bucket = triton.next_power_of_2(M)  # M is often a batch size: tune once for each doubling

    def grid(meta: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    strides = (*a.stride(), *b.stride(), *c.stride())
    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not a's
        matmul_grouped_kernel[grid](a, b, c, M, N, K, m_bucket, *strides)
    return c


def run(M: int = 128, N: int = 128, K: int = 128) -> bool:
    """Return whether `matmul_grouped` matches `a @ b`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    b = torch.randn(K, N, device=device)
    expected = (a.double() @ b.double()).float()
    # Each of the K steps may round by 6e-8 of a partial sum near sqrt(K), so the error grows
    # like K. The tolerance is about ten times that, which is far too tight for TF32.
    return torch.allclose(matmul_grouped(a, b), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
