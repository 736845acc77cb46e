# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Sum a whole tensor: in passes, which repeat exactly, or in one pass with atomics."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 16384  # elements a program; like num_warps, chosen by timing on an H100


@triton.jit
def global_sum_kernel(x_ptr, out_ptr, n, ATOMIC: tl.constexpr, BLOCK: tl.constexpr):
    """Sum one block of x, which is contiguous and has n elements.

    With ATOMIC, add that sum to out[0]. Without, store it in this program's own element of out.
    """
    pid = tl.program_id(0).to(tl.int64)  # 64 bits, so that offsets past 2**31 do not wrap
    offs = pid * BLOCK + tl.arange(0, BLOCK)  # (BLOCK,)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0).to(tl.float32)
    partial = tl.sum(x, axis=0)
    if ATOMIC:
        tl.atomic_add(out_ptr, partial, sem="relaxed")
    else:
        tl.store(out_ptr + pid, partial)


def global_sum(input: torch.Tensor, atomic: bool = False) -> torch.Tensor:
    """Return `input.sum()`. With `atomic`, the last bits may differ from one call to the next."""
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if input.numel() == 0:
        return input.new_zeros(())

    x = input.contiguous()
    while True:  # each pass sums the partial sums of the one before
        n = x.numel()
        programs = triton.cdiv(n, BLOCK)
        if atomic:
            out = x.new_zeros(1, dtype=torch.float32)
        else:
            out = x.new_empty(programs, dtype=torch.float32 if programs > 1 else input.dtype)
        grid = (programs,)
        with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU
            global_sum_kernel[grid](x, out, n, ATOMIC=atomic, BLOCK=BLOCK, num_warps=16)
        if out.numel() == 1:
            return out.to(input.dtype).reshape(())
        x = out


def run(n: int = 100_000) -> bool:
    """Return whether both ways of `global_sum` match `x.sum()`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(n, device=device)
    expected = x.double().sum().float()
    # Sums are near sqrt(n), and each level of additions rounds by 6e-8 of that. Allow about 30.
    return all(
        torch.allclose(global_sum(x, atomic), expected, rtol=1e-6, atol=2e-6 * n**0.5)
        for atomic in (False, True)
    )


if __name__ == "__main__":
    print(run())
