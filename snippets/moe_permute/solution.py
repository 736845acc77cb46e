# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Copy each token to each of its experts, so that every expert's rows lie together."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK, BLOCK_D = 2048, 1024  # choices a step of the sort; columns a program of the copy


@triton.jit
def load_experts(experts_ptr, offs, n, E):
    """Return the experts at these offsets: E for an id not in [0, E), and E + 1 from n on."""
    ids = tl.load(experts_ptr + offs, mask=offs < n, other=0)
    ids = tl.where((ids >= 0) & (ids < E), ids, E)
    return tl.where(offs < n, ids, E + 1)


@triton.jit
def assign_rows_kernel(experts_ptr, rows_ptr, ends_ptr, n, E, BLOCK: tl.constexpr):
    """Give a row to each choice of one expert, from 0 to E, and store where those rows end.

    experts and rows have n elements, and ends has E. All are contiguous.
    """
    e = tl.program_id(0)
    row = 0  # the next free row: at first, the number of choices of earlier experts
    for start in range(0, n, BLOCK):
        ids = load_experts(experts_ptr, start + tl.arange(0, BLOCK), n, E)
        row += tl.sum((ids < e).to(tl.int32), axis=0)
    for start in range(0, n, BLOCK):
        offs = start + tl.arange(0, BLOCK)
        mine = (load_experts(experts_ptr, offs, n, E) == e).to(tl.int32)
        tl.store(rows_ptr + offs, row + tl.cumsum(mine, axis=0) - 1, mask=mine == 1)
        row += tl.sum(mine, axis=0)
    tl.store(ends_ptr + e, row, mask=e < E)


@triton.jit
def moe_permute_kernel(x_ptr, rows_ptr, out_ptr, K, D, stride_t, stride_d, BLOCK_D: tl.constexpr):
    """Copy BLOCK_D columns of one token to its K rows of out.

    x is (T, D) and strided. rows is (T, K) and out is (T * K, D), both contiguous.
    """
    t = tl.program_id(0).to(tl.int64)
    offs_d = tl.program_id(1).to(tl.int64) * BLOCK_D + tl.arange(0, BLOCK_D)
    x = tl.load(x_ptr + t * stride_t + offs_d * stride_d, mask=offs_d < D, other=0.0)
    for j in range(K):
        target = tl.load(rows_ptr + t * K + j).to(tl.int64)
        tl.store(out_ptr + target * D + offs_d, x, mask=offs_d < D)


def moe_permute(
    x: torch.Tensor, experts: torch.Tensor, num_experts: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the tokens sorted by expert, where each expert's rows end, and each choice's row."""
    if x.ndim != 2 or experts.ndim != 2 or len(x) != len(experts):
        raise ValueError(f"shapes must be (T, D) and (T, k), got {x.shape} and {experts.shape}")
    if x.dtype not in DTYPES or experts.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"dtypes must be a float and int32 or int64, got {x.dtype, experts.dtype}")
    if x.device != experts.device or not (x.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("both tensors must be on one device: a GPU, unless TRITON_INTERPRET=1")
    ids, (T, D), K, E = experts.contiguous(), x.shape, experts.shape[1], num_experts
    out = x.new_empty((T * K, D))
    ends, rows = x.new_empty(E, dtype=torch.int32), x.new_empty((T, K), dtype=torch.int32)

    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU
        assign_rows_kernel[(E + 1,)](ids, rows, ends, T * K, E, BLOCK)
        grid = (T, triton.cdiv(D, BLOCK_D))
        moe_permute_kernel[grid](x, rows, out, K, D, *x.stride(), BLOCK_D)
    return out, ends, rows


def run(T: int = 20, D: int = 50, E: int = 6, k: int = 2) -> bool:
    """Return whether `moe_permute` matches a stable sort, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(T, D, device=device)
    experts = torch.randn(T, E, device=device).topk(k).indices
    order = experts.flatten().argsort(stable=True)
    ends = experts.flatten().bincount(minlength=E).cumsum(0)
    expected = (x[order // k], ends.int(), order.argsort().view(T, k).int())
    # Values are only moved, so all three must agree exactly.
    return all(map(torch.equal, moe_permute(x, experts, E), expected))


if __name__ == "__main__":
    print(run())
