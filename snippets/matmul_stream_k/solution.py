# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Matrix multiplication C = A @ B, in which programs get equal shares of steps, not of tiles."""

import torch
import triton
import triton.language as tl

SINGLE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3}
HALF = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 4, "num_stages": 4}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}


@triton.jit
def matmul_stream_k_kernel(
    a_ptr, b_ptr, c_ptr, parts_ptr, M, N, K, steps, total, share,
    stride_am, stride_ak, stride_bk, stride_bn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Take `share` of the `total` steps. A tile has `steps` of them; tiles run along C's rows.

    A whole tile goes to C, which is contiguous. A piece of one goes to `parts`, a contiguous
    (programs, 2, BLOCK_M, BLOCK_N): to slot 0 if it begins its tile, and else to slot 1.
    """
    pid = tl.program_id(0).to(tl.int64)
    begin, end = pid * share, tl.minimum((pid + 1) * share, total)
    rows, cols, tiles_n = tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_N), tl.cdiv(N, BLOCK_N)

    for tile in range(begin // steps, tl.cdiv(end, steps)):
        offs_m, offs_n = tile // tiles_n * BLOCK_M + rows, tile % tiles_n * BLOCK_N + cols
        start, stop = tl.maximum(begin - tile * steps, 0), tl.minimum(end - tile * steps, steps)

        acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        for step in range(start, stop):
            offs_k = step * BLOCK_K + tl.arange(0, BLOCK_K)
            a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
            b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
            a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K), other=0.0)
            b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
            acc = tl.dot(a, b, acc, input_precision="ieee")

        if stop - start == steps:
            c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
            tl.store(c_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))
        else:
            slot = 2 * pid + tl.where(start == 0, 0, 1)
            tl.store(parts_ptr + (slot * BLOCK_M + rows[:, None]) * BLOCK_N + cols[None, :], acc)


@triton.jit
def sum_pieces_kernel(
    parts_ptr, c_ptr, M, N, steps, share, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    """If this program's tile of C was cut into pieces, add them up and store it."""
    tile = tl.program_id(0).to(tl.int64)
    first, last = tile * steps // share, ((tile + 1) * steps - 1) // share  # who worked on it
    if first < last:
        rows, cols = tl.arange(0, BLOCK_M)[:, None], tl.arange(0, BLOCK_N)[None, :]
        cells = parts_ptr + rows * BLOCK_N + cols
        tile_sum = tl.load(cells + 2 * first * BLOCK_M * BLOCK_N)
        for pid in range(first + 1, last + 1):
            tile_sum += tl.load(cells + (2 * pid + 1) * BLOCK_M * BLOCK_N)
        m, n = tile // tl.cdiv(N, BLOCK_N) * BLOCK_M, tile % tl.cdiv(N, BLOCK_N) * BLOCK_N
        tl.store(c_ptr + (m + rows) * N + n + cols, tile_sum, mask=(m + rows < M) & (n + cols < N))


def matmul_stream_k(a: torch.Tensor, b: torch.Tensor, programs: int | None = None) -> torch.Tensor:
    """Return `a @ b` for shapes (M, K) and (K, N). By default, `programs` fills the GPU."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"shapes must be (M, K) and (K, N), got {a.shape} and {b.shape}")
    if a.dtype not in CONFIGS or b.dtype != a.dtype:
        raise ValueError(f"need one dtype of {[*CONFIGS]}, got {a.dtype} and {b.dtype}")
    if a.device != b.device or not (a.is_cuda or triton.knobs.runtime.interpret):
        got = f"{a.device} and {b.device}"
        raise ValueError(f"the devices are {got}: use one GPU, or set TRITON_INTERPRET=1")
    (M, K), N, config = a.shape, b.shape[1], CONFIGS[a.dtype]
    if N > 2**30 or (programs is not None and programs < 1):
        raise ValueError(f"N must be at most 2**30 and programs at least 1, got {N}, {programs}")
    if 0 in (M, N, K):
        return a.new_zeros((M, N))

    BLOCK_M, BLOCK_N = config["BLOCK_M"], config["BLOCK_N"]
    tiles = triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N)
    steps = triton.cdiv(K, config["BLOCK_K"])
    total = tiles * steps
    if programs is None:
        sms = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 4
        programs = min(2 * sms, total)  # two fit on a multiprocessor at once
    share = triton.cdiv(total, programs)
    c = a.new_empty((M, N))
    parts = a.new_empty((programs, 2, BLOCK_M, BLOCK_N), dtype=torch.float32)

    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not the tensor's
        matmul_stream_k_kernel[(programs,)](
            a, b, c, parts, M, N, K, steps, total, share, *a.stride(), *b.stride(), **config
        )
        sum_pieces_kernel[(tiles,)](parts, c, M, N, steps, share, BLOCK_M, BLOCK_N, num_warps=8)
    return c


def run(M: int = 128, N: int = 128, K: int = 96) -> bool:
    """Return whether three programs' product matches `a @ b`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    b = torch.randn(K, N, device=device)
    expected = (a.double() @ b.double()).float()
    # The error of a float32 sum of K products grows like K; this is about ten times that error.
    return torch.allclose(matmul_stream_k(a, b, programs=3), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
