# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""The gradient of an embedding table: each row is the sum over the tokens that looked it up."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_T, WIDEST = 4, 1024  # tokens a step, and the most columns a program


@triton.jit
def embedding_backward_kernel(
    grad_ptr, order_ptr, starts_ptr, out_ptr, D, stride_t, stride_d,
    BLOCK_T: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Write BLOCK_D columns of one row of out, which is (V, D) and contiguous.

    grad is (T, D) and strided. The tokens with id v are order[starts[v] : starts[v + 1]].
    """
    v = tl.program_id(0).to(tl.int64)
    offs_d = tl.program_id(1).to(tl.int64) * BLOCK_D + tl.arange(0, BLOCK_D)
    start, end = tl.load(starts_ptr + v), tl.load(starts_ptr + v + 1)

    acc = tl.zeros((BLOCK_D,), dtype=tl.float32)
    for first in range(start, end, BLOCK_T):
        places = first + tl.arange(0, BLOCK_T)
        tokens = tl.load(order_ptr + places, mask=places < end, other=0)  # (BLOCK_T,)
        grad_ptrs = grad_ptr + tokens[:, None] * stride_t + offs_d[None, :] * stride_d
        mask = (places[:, None] < end) & (offs_d[None, :] < D)
        acc += tl.sum(tl.load(grad_ptrs, mask=mask, other=0.0).to(tl.float32), axis=0)
    tl.store(out_ptr + v * D + offs_d, acc, mask=offs_d < D)


def embedding_backward(
    grad_output: torch.Tensor, input: torch.Tensor, num_weights: int
) -> torch.Tensor:
    """Return the gradient of `weight`, (num_weights, D), given that of `weight[input]`."""
    if grad_output.ndim == 0 or grad_output.shape[:-1] != input.shape:
        got = f"{grad_output.shape} and {input.shape}"
        raise ValueError(f"shapes must be (..., D) and (...), got {got}")
    if grad_output.dtype not in DTYPES or input.dtype not in (torch.int32, torch.int64):
        got = f"{grad_output.dtype} and {input.dtype}"
        raise ValueError(f"dtypes must be one of {DTYPES}, and int32 or int64, got {got}")
    if input.device != grad_output.device or not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("both tensors must be on one device: a GPU, unless TRITON_INTERPRET=1")
    T, V, D = input.numel(), num_weights, grad_output.shape[-1]
    if T == 0 or V == 0 or D == 0:
        return grad_output.new_zeros((V, D))

    # Equal ids become neighbours. One that is not in [0, V) falls outside every row's run.
    ids, order = input.flatten().long().contiguous().sort(stable=True)
    starts = torch.searchsorted(ids, torch.arange(V + 1, device=ids.device))
    grad, out = grad_output.reshape(T, D), grad_output.new_empty((V, D))
    BLOCK_D = min(triton.next_power_of_2(D), WIDEST)
    grid = (V, triton.cdiv(D, BLOCK_D))
    with torch.cuda.device(out.get_device()):  # Triton launches on the current GPU
        embedding_backward_kernel[grid](
            grad, order, starts, out, D, *grad.stride(), BLOCK_T, BLOCK_D
        )
    return out


def run(T: int = 100, V: int = 10, D: int = 96) -> bool:
    """Return whether `embedding_backward` matches autograd, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ids = torch.randint(0, V, (T,), device=device)
    grad = torch.randn(T, D, device=device)
    weight = torch.zeros(V, D, dtype=torch.float64, device=device, requires_grad=True)
    (expected,) = torch.autograd.grad(weight[ids], weight, grad.double())
    out = embedding_backward(grad, ids, V)
    # At worst all T tokens share a row, and each addition rounds by 6e-8 of a sum near sqrt(T).
    return torch.allclose(out, expected.float(), rtol=1e-6, atol=2e-7 * T)


if __name__ == "__main__":
    print(run())
