# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""RMS normalisation, forward only: scale each row so that its mean square is 1."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
MAX_N = 2**15  # a row is one block, which must fit in registers


@triton.jit
def rms_norm_forward_kernel(x_ptr, w_ptr, y_ptr, N, eps, BLOCK: tl.constexpr):
    """Normalise one row of x into y: BLOCK >= N. Both are contiguous (M, N); w is (N,) or None."""
    row, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    mask = cols < N
    x = tl.load(x_ptr + row * N + cols, mask=mask, other=0.0).to(tl.float32)
    rstd = tl.rsqrt(tl.sum(x * x, axis=0) / N + eps)
    y = x * rstd
    if w_ptr is not None:
        y *= tl.load(w_ptr + cols, mask=mask, other=0.0)
    tl.store(y_ptr + row * N + cols, y, mask=mask)


def rms_norm_forward(
    input: torch.Tensor, weight: torch.Tensor | None = None, eps: float = 1e-6
) -> torch.Tensor:
    """Return what `torch.nn.functional.rms_norm` does over the last axis, with no gradient."""
    N = input.shape[-1] if input.ndim else 0
    if not 1 <= N <= MAX_N:
        raise ValueError(f"the limit is rows of 1 to {MAX_N} elements, got {input.shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    wanted = ((N,), input.dtype, input.device)
    if weight is not None and (weight.shape, weight.dtype, weight.device) != wanted:
        raise ValueError(f"the weight's shape, dtype and device must be {wanted}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    x, w = input.contiguous(), None if weight is None else weight.contiguous()
    y, M = torch.empty_like(x), x.numel() // N
    BLOCK = triton.next_power_of_2(N)
    warps = min(max(BLOCK // 512, 1), 16)  # a longer row is spread over more threads

    grid = (M,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        rms_norm_forward_kernel[grid](x, w, y, N, float(eps), BLOCK, num_warps=warps)
    return y


def run(M: int = 8, N: int = 300) -> bool:
    """Return whether `rms_norm_forward` matches torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, weight = torch.randn(M, N, device=device), torch.randn(N, device=device)
    expected = torch.nn.functional.rms_norm(x.double(), (N,), weight.double(), 1e-6).float()
    # Nothing cancels, so every error is relative: some roundings of 6e-8 each.
    return torch.allclose(rms_norm_forward(x, weight), expected, rtol=5e-6, atol=0)


if __name__ == "__main__":
    print(run())
