# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Clip the joint norm of many gradients in two launches, through a table of their addresses."""

import itertools

import torch
import triton
import triton.language as tl

DTYPES = {torch.float32: tl.float32, torch.float16: tl.float16, torch.bfloat16: tl.bfloat16}
BLOCK = 4096  # elements a program


@triton.jit
def find_block(table_ptr, T, DTYPE: tl.constexpr, BLOCK: tl.constexpr, BLOCK_T: tl.constexpr):
    """Return the pointers to this program's BLOCK elements, and their mask. BLOCK_T >= T.

    table is (3, T) and contiguous: each tensor's first block, then its size, then its address.
    """
    pid = tl.program_id(0)
    offs_t = tl.arange(0, BLOCK_T)
    firsts = tl.load(table_ptr + offs_t, mask=offs_t < T, other=0)
    t = tl.max(tl.where((offs_t < T) & (firsts <= pid), offs_t, 0), axis=0)
    offs = (pid - tl.load(table_ptr + t)) * BLOCK + tl.arange(0, BLOCK)
    size, address = tl.load(table_ptr + T + t), tl.load(table_ptr + 2 * T + t)
    return address.to(tl.pointer_type(DTYPE)) + offs, offs < size


@triton.jit
def sum_squares_kernel(
    table_ptr, sums_ptr, T, DTYPE: tl.constexpr, BLOCK: tl.constexpr, BLOCK_T: tl.constexpr
):
    """Store the sum of one block's squares in this program's own element of sums."""
    ptrs, mask = find_block(table_ptr, T, DTYPE, BLOCK, BLOCK_T)
    g = tl.load(ptrs, mask=mask, other=0.0).to(tl.float32)
    tl.store(sums_ptr + tl.program_id(0), tl.sum(g * g, axis=0))


@triton.jit
def clip_grad_norm_kernel(
    table_ptr, norm_ptr, max_norm, T,
    DTYPE: tl.constexpr, BLOCK: tl.constexpr, BLOCK_T: tl.constexpr,
):  # fmt: skip
    """Scale one block in place, given the norm of all the tensors together."""
    ptrs, mask = find_block(table_ptr, T, DTYPE, BLOCK, BLOCK_T)
    ratio = max_norm / (tl.load(norm_ptr) + 1e-6)
    scale = tl.minimum(ratio, 1.0, propagate_nan=tl.PropagateNan.ALL)
    tl.store(ptrs, tl.load(ptrs, mask=mask, other=0.0).to(tl.float32) * scale, mask=mask)


def clip_grad_norm(grads: list[torch.Tensor], max_norm: float) -> torch.Tensor:
    """Scale `grads` in place to a joint norm of at most `max_norm`. Return the norm they had."""
    if not grads:
        return torch.zeros(())
    dtype, device = grads[0].dtype, grads[0].device
    if dtype not in DTYPES or not (grads[0].is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"use a dtype among {[*DTYPES]}, and a GPU or TRITON_INTERPRET=1")
    if any(g.dtype != dtype or g.device != device or not g.is_contiguous() for g in grads):
        raise ValueError("the gradients must be contiguous, and share a dtype and a device")

    T, sizes = len(grads), [g.numel() for g in grads]
    *firsts, blocks = itertools.accumulate([triton.cdiv(n, BLOCK) for n in sizes], initial=0)
    table = torch.tensor([firsts, sizes, [g.data_ptr() for g in grads]], dtype=torch.int64)
    table = table.to(device, non_blocking=True)
    sums = table.new_empty(blocks, dtype=torch.float32)
    constants = (DTYPES[dtype], BLOCK, triton.next_power_of_2(T))
    grid = (blocks,)
    with torch.cuda.device(table.get_device()):  # Triton launches on the current GPU
        sum_squares_kernel[grid](table, sums, T, *constants)
        norm = sums.sum().sqrt()
        clip_grad_norm_kernel[grid](table, norm, float(max_norm), T, *constants)
    return norm


def run(sizes: tuple[int, ...] = (5000, 7, 300), max_norm: float = 1.0) -> bool:
    """Return whether `clip_grad_norm` matches its formula, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    grads = [torch.randn(n, device=device) for n in sizes]
    before = torch.cat(grads).double()
    expected = before * (max_norm / (before.norm() + 1e-6)).clamp(max=1.0)
    norm = clip_grad_norm(grads, max_norm)
    # A sum of squares cannot cancel, so its few roundings of 6e-8 stay relative.
    same_norm = torch.allclose(norm.double(), before.norm(), rtol=2e-6, atol=0)
    return same_norm and torch.allclose(torch.cat(grads).double(), expected, rtol=2e-6, atol=0)


if __name__ == "__main__":
    print(run())
