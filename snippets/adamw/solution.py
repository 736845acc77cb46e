# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""One AdamW step, in place, in one pass over memory."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 1024  # elements a program; the fastest of those timed on an H100


@triton.jit
def adamw_kernel(
    p_ptr, g_ptr, m_ptr, v_ptr, n, decay, rate1, rate2, step_size, v_scale, eps,
    BLOCK: tl.constexpr,
):  # fmt: skip
    """Update BLOCK of the n elements of the parameter p and its moments m and v, given g.

    decay is 1 - lr * weight_decay; rate1 and rate2 are 1 - beta1 and 1 - beta2; step_size is
    lr / (1 - beta1**step); v_scale is 1 / sqrt(1 - beta2**step).
    """
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    mask = offs < n
    p = tl.load(p_ptr + offs, mask, 0.0).to(tl.float32)
    g = tl.load(g_ptr + offs, mask, 0.0).to(tl.float32)
    m = tl.load(m_ptr + offs, mask, 0.0).to(tl.float32)
    v = tl.load(v_ptr + offs, mask, 0.0).to(tl.float32)
    m = (1 - rate1) * m + rate1 * g
    v = (1 - rate2) * v + rate2 * g * g
    p = p * decay - step_size * m / (tl.sqrt(v) * v_scale + eps)
    tl.store(p_ptr + offs, p, mask)
    tl.store(m_ptr + offs, m, mask)
    tl.store(v_ptr + offs, v, mask)


def adamw(
    param: torch.Tensor,
    grad: torch.Tensor,
    exp_avg: torch.Tensor,
    exp_avg_sq: torch.Tensor,
    step: int,
    lr: float = 1e-3,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
    weight_decay: float = 1e-2,
) -> None:
    """Update `param` and both moments in place, as `torch.optim.AdamW` does. `step` starts at 1.

    The moments have the dtype of `param`, or are float32.
    """
    for name, tensor in (("grad", grad), ("exp_avg", exp_avg), ("exp_avg_sq", exp_avg_sq)):
        if tensor.shape != param.shape:
            raise ValueError(f"{name}'s shape must be {param.shape}, got {tensor.shape}")
        if param.dtype not in DTYPES or tensor.dtype not in (param.dtype, torch.float32):
            raise ValueError(f"unsupported dtypes: param is {param.dtype}, {name} {tensor.dtype}")
        if tensor.device != param.device:
            raise ValueError(f"{name}'s device must be {param.device}, got {tensor.device}")
    if not (param.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {param.device}: use a GPU, or set TRITON_INTERPRET=1")
    if step < 1 or not all(0 <= beta < 1 for beta in betas) or min(lr, eps, weight_decay) < 0:
        got = f"{step=}, {betas=}, {lr=}, {eps=}, {weight_decay=}"
        raise ValueError(f"step starts at 1, betas are in [0, 1), the rest are >= 0; got {got}")
    if torch.is_grad_enabled() and any(t.requires_grad for t in (param, grad, exp_avg, exp_avg_sq)):
        raise RuntimeError("an update in place has no gradient: call it under torch.no_grad()")

    step, lr = int(step), float(lr)  # torch.optim keeps its step in a tensor, and sometimes lr
    # In Python's float64: in float32, 1 - 0.999 would already be wrong in the fifth digit.
    rate1, rate2 = 1.0 - betas[0], 1.0 - betas[1]
    step_size, v_scale = lr / (1 - betas[0] ** step), (1 - betas[1] ** step) ** -0.5
    scalars = (1.0 - lr * weight_decay, rate1, rate2, step_size, v_scale, float(eps))
    p, g, m, v = (tensor.contiguous() for tensor in (param, grad, exp_avg, exp_avg_sq))
    grid = (triton.cdiv(p.numel(), BLOCK),)
    with torch.cuda.device(p.get_device()):
        adamw_kernel[grid](p, g, m, v, p.numel(), *scalars, BLOCK, num_warps=4)
    for tensor, updated in ((param, p), (exp_avg, m), (exp_avg_sq, v)):
        if updated is not tensor:  # contiguous() made a copy, and the kernel updated that
            tensor.copy_(updated)
        torch.autograd.graph.increment_version(tensor)  # autograd cannot see a kernel's writes


def run(n: int = 3000, steps: int = 3) -> bool:
    """Return whether a few steps match `torch.optim.AdamW`'s, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    param = torch.randn(n, device=device)
    exp_avg, exp_avg_sq = torch.zeros_like(param), torch.zeros_like(param)
    expected = param.clone()
    optimizer = torch.optim.AdamW([expected], lr=0.1)
    for step in range(1, steps + 1):
        expected.grad = torch.randn(n, device=device)
        optimizer.step()
        adamw(param, expected.grad, exp_avg, exp_avg_sq, step, lr=0.1)
    # Each step rounds the parameter twice, and an update of about 0.1 a few times.
    return torch.allclose(param, expected, rtol=5e-7 * steps, atol=2e-7 * steps)


if __name__ == "__main__":
    print(run())
