# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Look up rows of a table by their indices: out[t] = weight[input[t]]."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
TILE, WIDEST = 2048, 256  # a tile's area and greatest width, chosen by timing on an H100


@triton.jit
def embedding_kernel(
    ids_ptr, weight_ptr, out_ptr, T, V, D, stride_v, stride_d,
    BLOCK_T: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Write one (BLOCK_T, BLOCK_D) tile of out.

    ids is (T,) and out is (T, D), both contiguous. weight is (V, D) and strided. An id that is
    not in [0, V) gives a row of NaN.
    """
    pid = tl.program_id(0).to(tl.int64)
    tiles_d = (D - 1) // BLOCK_D + 1
    offs_t = pid // tiles_d * BLOCK_T + tl.arange(0, BLOCK_T)
    offs_d = pid % tiles_d * BLOCK_D + tl.arange(0, BLOCK_D)
    in_row = offs_d[None, :] < D

    # An id fits 32 bits long after id * stride_v has ceased to, so widen it first.
    ids = tl.load(ids_ptr + offs_t, mask=offs_t < T, other=-1).to(tl.int64)  # (BLOCK_T,)
    known = (ids >= 0) & (ids < V)
    weight_ptrs = weight_ptr + ids[:, None] * stride_v + offs_d[None, :] * stride_d
    rows = tl.load(weight_ptrs, mask=known[:, None] & in_row, other=float("nan"))

    out_ptrs = out_ptr + offs_t[:, None] * D + offs_d[None, :]
    tl.store(out_ptrs, rows, mask=(offs_t[:, None] < T) & in_row)


def embedding(input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Return `weight[input]` for indices of any shape. One out of range gives a row of NaN."""
    if weight.ndim != 2:
        raise ValueError(f"the shape of weight must be (V, D), got {weight.shape}")
    if input.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"the dtype of input must be int32 or int64, got {input.dtype}")
    if weight.dtype not in DTYPES:
        raise ValueError(f"the dtype of weight must be one of {DTYPES}, got {weight.dtype}")
    if input.device != weight.device:
        raise ValueError(f"devices must match, got {input.device} and {weight.device}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    T, (V, D) = input.numel(), weight.shape
    ids = input.contiguous()
    out = weight.new_empty((*input.shape, D))
    if out.numel() == 0:
        return out

    BLOCK_D = min(triton.next_power_of_2(D), WIDEST)
    BLOCK_T = TILE // BLOCK_D
    grid = (triton.cdiv(T, BLOCK_T) * triton.cdiv(D, BLOCK_D),)
    with torch.cuda.device(out.get_device()):  # Triton launches on the current GPU
        embedding_kernel[grid](
            ids, weight, out, T, V, D, *weight.stride(), BLOCK_T, BLOCK_D, num_warps=4
        )
    return out


def run(T: int = 100, V: int = 1000, D: int = 96) -> bool:
    """Return whether `embedding` matches `weight[ids]`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ids = torch.randint(0, V, (T,), device=device)
    weight = torch.randn(V, D, device=device)
    # Values are only moved, so they must agree exactly.
    return torch.allclose(embedding(ids, weight), weight[ids], rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
