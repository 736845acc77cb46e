# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Matrix multiplication C = A @ B by one program a multiprocessor, through tensor descriptors."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
# LARGE timed fastest on an H100 and fills its shared memory. SMALL fits in 64 KB.
LARGE = {"BLOCK_M": 128, "BLOCK_N": 256, "BLOCK_K": 64, "num_warps": 8, "num_stages": 3}
SMALL = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3}
ROOMY = (90, 100, 103)  # the architectures that give a program 227 KB


@triton.jit
def matmul_persistent_kernel(
    a_desc, b_desc, c_desc, M, N, K,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute every `num_programs`-th tile of C, starting from this program's id."""
    tiles_m, tiles_n = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    # flatten makes one loop of the two, so the next tile is loading while this one is stored.
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0), flatten=True):
        m, n = tile // tiles_n * BLOCK_M, tile % tiles_n * BLOCK_N
        acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        for step in range(tl.cdiv(K, BLOCK_K)):
            a = a_desc.load([m, step * BLOCK_K])  # (BLOCK_M, BLOCK_K), zeros past the edges
            b = b_desc.load([step * BLOCK_K, n])  # (BLOCK_K, BLOCK_N)
            acc = tl.dot(a, b, acc, input_precision="ieee")
        c_desc.store([m, n], acc.to(c_desc.dtype))


def empty_aligned(like: torch.Tensor, rows: int, cols: int) -> torch.Tensor:
    """Return an empty (rows, cols) matrix in which every row starts at a multiple of 16 bytes."""
    unit = 16 // like.element_size()
    return like.new_empty((rows, triton.cdiv(cols, unit) * unit))[:, :cols]


def aligned(x: torch.Tensor) -> torch.Tensor:
    """Return `x` if a descriptor can describe it, else a copy that one can."""
    dense_rows = x.stride(1) == 1 and x.stride(0) >= x.shape[1]
    if dense_rows and x.data_ptr() % 16 == 0 and x.stride(0) * x.element_size() % 16 == 0:
        return x
    return empty_aligned(x, *x.shape).copy_(x.detach())


def matmul_persistent(
    a: torch.Tensor, b: torch.Tensor, config: dict[str, int] | None = None
) -> torch.Tensor:
    """Return `a @ b` for shapes (M, K) and (K, N). `config` replaces LARGE or SMALL."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"shapes must be (M, K) and (K, N), got {a.shape} and {b.shape}")
    if a.dtype != b.dtype or a.dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {a.dtype} and {b.dtype}")
    if a.device != b.device:
        raise ValueError(f"devices must match, got {a.device} and {b.device}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    (M, K), N = a.shape, b.shape[1]
    if max(M, N, K) > 2**30:
        raise ValueError(f"sizes {M, N, K} are past the limit of 2**30: offsets have 32 bits")
    if 0 in (M, N, K):
        return a.new_zeros((M, N))

    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not a's
        sms = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 4
        roomy = a.is_cuda and triton.runtime.driver.active.get_current_target().arch in ROOMY
        config = config or (LARGE if roomy and a.dtype != torch.float32 else SMALL)
        BLOCK_M, BLOCK_N, BLOCK_K = config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"]

        c = empty_aligned(a, M, N)
        a_desc = TensorDescriptor.from_tensor(aligned(a), [BLOCK_M, BLOCK_K])
        b_desc = TensorDescriptor.from_tensor(aligned(b), [BLOCK_K, BLOCK_N])
        c_desc = TensorDescriptor.from_tensor(c, [BLOCK_M, BLOCK_N])
        grid = (min(sms, triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N)),)
        matmul_persistent_kernel[grid](a_desc, b_desc, c_desc, M, N, K, **config)
    return c.contiguous()  # a copy only if the rows were padded


def run(M: int = 192, N: int = 192, K: int = 128) -> bool:
    """Return whether `matmul_persistent` matches `a @ b`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    b = torch.randn(K, N, device=device)
    expected = (a.double() @ b.double()).float()
    # Each of the K steps may round by 6e-8 of a partial sum near sqrt(K), so the error grows
    # like K. The tolerance is about ten times that, which is far too tight for TF32.
    return torch.allclose(matmul_persistent(a, b), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
