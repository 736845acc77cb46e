# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Every expert of a mixture multiplies its own rows by its own matrix, in one launch."""

import torch
import triton
import triton.language as tl

SINGLE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3}
HALF = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 4, "num_stages": 4}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}


@triton.jit
def grouped_gemm_kernel(
    a_ptr, b_ptr, offs_ptr, c_ptr, E, M, N, K,
    stride_am, stride_ak, stride_be, stride_bk, stride_bn, stride_offs,
    BLOCK_E: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of the contiguous C, if the experts have that many. The grid is 1-D.

    A is (M, K), B is (E, K, N), and expert e's rows end before row offs[e]. BLOCK_E > E.
    """
    pid, tiles_n = tl.program_id(0), tl.cdiv(N, BLOCK_N)
    tile_m, tile_n = pid // tiles_n, pid % tiles_n

    # Lane E stands for the rows after the last expert's, which get zeros.
    e = tl.arange(0, BLOCK_E).to(tl.int64)
    stops = tl.load(offs_ptr + e * stride_offs, mask=e < E, other=M)
    starts = tl.load(offs_ptr + (e - 1) * stride_offs, mask=(e > 0) & (e <= E), other=0)
    # Whatever offs holds, these ranges follow one another and end at row M.
    counts = tl.maximum(tl.minimum(stops, M).to(tl.int64) - tl.maximum(starts, 0), 0)
    ends = tl.cumsum(counts, axis=0)
    starts, ends = tl.minimum(ends - counts, M), tl.minimum(ends, M)

    tiles = tl.cdiv(ends - starts, BLOCK_M)
    before = tl.cumsum(tiles, axis=0) <= tile_m
    expert = tl.sum(before.to(tl.int64))
    if expert > E:
        return
    padding = tl.sum(tl.where(before, tiles * BLOCK_M - (ends - starts), 0))
    end = tl.sum(tl.where(e == expert, ends, 0))

    offs_m = tile_m.to(tl.int64) * BLOCK_M - padding + tl.arange(0, BLOCK_M)
    offs_n = tile_n.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    b_ptr += expert * stride_be
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, tl.where(expert < E, K, 0), BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < end) & (offs_k[None, :] < K), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")

    c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < end) & (offs_n[None, :] < N))


def grouped_gemm(mat_a: torch.Tensor, mat_b: torch.Tensor, offs: torch.Tensor) -> torch.Tensor:
    """Return the (M, N) matrix whose rows `offs[e - 1]:offs[e]` are `mat_a`'s times `mat_b[e]`.

    `mat_a` is (M, K) and `mat_b` is (E, K, N). `offs` holds the running total of the experts'
    row counts. Rows after `offs[-1]` are zero.
    """
    tensors = (mat_a, mat_b, offs)
    if mat_a.ndim != 2 or mat_b.ndim != 3 or mat_b.shape[:2] != (*offs.shape, mat_a.shape[1]):
        got = [tuple(x.shape) for x in tensors]
        raise ValueError(f"shapes must be (M, K), (E, K, N) and (E,), got {got}")
    if mat_a.dtype != mat_b.dtype or mat_a.dtype not in CONFIGS:
        got = f"{mat_a.dtype} and {mat_b.dtype}"
        raise ValueError(f"dtypes must match and be one of {[*CONFIGS]}, got {got}")
    if offs.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"the dtype of offs must be int32 or int64, got {offs.dtype}")
    if any(x.device != mat_a.device for x in tensors):
        raise ValueError(f"devices must match, got {[x.device for x in tensors]}")
    if not (mat_a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {mat_a.device}: use a GPU, or set TRITON_INTERPRET=1")
    if torch.is_grad_enabled() and (mat_a.requires_grad or mat_b.requires_grad):
        raise ValueError("grouped_gemm has no gradient: call it under torch.no_grad()")
    M, (E, K, N) = mat_a.shape[0], mat_b.shape
    if E > 4096 or max(M, N, K) > 2**30:
        raise ValueError(f"sizes {E, M, N, K} are past the limits: E <= 4096, M, N, K <= 2**30")

    c = mat_a.new_empty((M, N))
    if c.numel() == 0:
        return c
    config = CONFIGS[mat_a.dtype] | {"BLOCK_E": triton.next_power_of_2(E + 1)}
    strides = (*mat_a.stride(), *mat_b.stride(), *offs.stride())

    # The counts stay on the GPU, so launch for the worst: each boundary may cut a tile in two.
    def grid(meta: dict[str, int]) -> tuple[int]:
        return ((triton.cdiv(M, meta["BLOCK_M"]) + E) * triton.cdiv(N, meta["BLOCK_N"]),)

    with torch.cuda.device(mat_a.get_device()):
        grouped_gemm_kernel[grid](*tensors, c, E, M, N, K, *strides, **config)
    return c


def run(counts: tuple[int, ...] = (70, 0, 5, 33), N: int = 80, K: int = 64) -> bool:
    """Return whether `grouped_gemm` matches a loop of products, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ends = [sum(counts[: e + 1]) for e in range(len(counts))]
    a = torch.randn(sum(counts), K, device=device)
    b = torch.randn(len(counts), K, N, device=device)
    parts = [a[end - counts[e] : end].double() @ b[e].double() for e, end in enumerate(ends)]
    out = grouped_gemm(a, b, torch.tensor(ends, dtype=torch.int32, device=device))
    # As in matmul: the float32 sum's error grows like K, and this is too tight for TF32.
    return torch.allclose(out, torch.cat(parts).float(), rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
