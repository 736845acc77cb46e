# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""The GELU activation in one kernel: one read and one write for each element."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)


@triton.jit
def fused_gelu_kernel(x_ptr, out_ptr, n, TANH: tl.constexpr, BLOCK: tl.constexpr):
    """Write BLOCK elements of out = gelu(x). Both are contiguous and have n elements.

    TANH chooses the tanh approximation over the exact form.
    """
    pid = tl.program_id(0).to(tl.int64)  # 64 bits, so that offsets past 2**31 do not wrap
    offs = pid * BLOCK + tl.arange(0, BLOCK)  # (BLOCK,)
    mask = offs < n

    x = tl.load(x_ptr + offs, mask=mask, other=0.0).to(tl.float32)
    if TANH:
        u = 0.7978845608028654 * (x + 0.044715 * x * x * x)  # the first factor is sqrt(2 / pi)
        gate = tl.sigmoid(2.0 * u)  # equals (1 + tanh(u)) / 2
    else:
        gate = 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)  # the factor is 1 / sqrt(2)
    tl.store(out_ptr + offs, x * gate, mask=mask)


def fused_gelu(input: torch.Tensor, approximate: str = "none") -> torch.Tensor:
    """Return what `torch.nn.functional.gelu` does, for a tensor of any shape."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f'approximate must be "none" or "tanh", got {approximate!r}')
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    x = input.contiguous()
    out = torch.empty_like(x)
    n = out.numel()
    if n == 0:
        return out
    BLOCK = 1024 if x.dtype == torch.float32 else 4096  # like num_warps, timed on an H100

    grid = (triton.cdiv(n, BLOCK),)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        fused_gelu_kernel[grid](x, out, n, TANH=approximate == "tanh", BLOCK=BLOCK, num_warps=8)
    return out


def run(n: int = 5000) -> bool:
    """Return whether both forms of `fused_gelu` match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(n, device=device)
    # A few roundings of 6e-8 each, on values below 6. The two forms differ by up to 5e-4.
    return all(
        torch.allclose(
            fused_gelu(x, form),
            torch.nn.functional.gelu(x.double(), approximate=form).float(),
            rtol=1e-6,
            atol=1e-6,
        )
        for form in ("none", "tanh")
    )


if __name__ == "__main__":
    print(run())
