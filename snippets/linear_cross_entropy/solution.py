# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""A model's last layer and its loss in one kernel, which never stores the logits."""

import torch
import triton
import triton.language as tl

SINGLE = {"BLOCK_M": 32, "BLOCK_V": 64, "BLOCK_H": 32}
HALF = {"BLOCK_M": 64, "BLOCK_V": 128, "BLOCK_H": 64}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def linear_cross_entropy_kernel(
    x_ptr, w_ptr, target_ptr, loss_ptr, M, V, H, ignore_index,
    stride_xm, stride_xh, stride_wv, stride_wh,
    BLOCK_M: tl.constexpr, BLOCK_V: tl.constexpr, BLOCK_H: tl.constexpr,
):  # fmt: skip
    """Store the losses of BLOCK_M rows. x is (M, H) and w is (V, H); target and loss are (M,)."""
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    target = tl.load(target_ptr + offs_m, mask=offs_m < M, other=0)

    top = tl.full((BLOCK_M,), LOWEST, dtype=tl.float32)  # each row's largest logit so far
    total = tl.zeros((BLOCK_M,), dtype=tl.float32)  # its sum of exp(logit - top)
    picked = tl.zeros((BLOCK_M,), dtype=tl.float32)  # and its target's logit, once that has come
    for v in range(0, V, BLOCK_V):
        offs_v = v + tl.arange(0, BLOCK_V).to(tl.int64)
        logits = tl.zeros((BLOCK_M, BLOCK_V), dtype=tl.float32)
        for h in range(0, H, BLOCK_H):
            offs_h = h + tl.arange(0, BLOCK_H).to(tl.int64)
            x_ptrs = x_ptr + offs_m[:, None] * stride_xm + offs_h[None, :] * stride_xh
            w_ptrs = w_ptr + offs_h[:, None] * stride_wh + offs_v[None, :] * stride_wv
            x = tl.load(x_ptrs, mask=(offs_m[:, None] < M) & (offs_h[None, :] < H), other=0.0)
            w = tl.load(w_ptrs, mask=(offs_h[:, None] < H) & (offs_v[None, :] < V), other=0.0)
            logits = tl.dot(x, w, logits, input_precision="ieee")

        logits = tl.where(offs_v[None, :] < V, logits, float("-inf"))
        picked += tl.sum(tl.where(offs_v[None, :] == target[:, None], logits, 0.0), axis=1)
        new_top = tl.maximum(top, tl.max(logits, axis=1))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(logits - new_top[:, None]), axis=1)
        top = new_top

    loss = (top - picked) + tl.log(total)
    loss = tl.where((target >= 0) & (target < V), loss, float("nan"))
    tl.store(loss_ptr + offs_m, tl.where(target == ignore_index, 0.0, loss), mask=offs_m < M)


def linear_cross_entropy(
    input: torch.Tensor, weight: torch.Tensor, target: torch.Tensor, *, ignore_index: int = -100
) -> torch.Tensor:
    """Return `cross_entropy(input @ weight.T, target, reduction="none")`, in float32.

    A target that is neither a class nor `ignore_index` gives NaN.
    """
    x, w, target = input, weight, target.contiguous()
    (M, H), V = x.shape, len(w)
    if w.shape != (V, H) or target.shape != (M,):
        raise ValueError(f"the shapes must be {V, H} and {(M,)}, got {w.shape}, {target.shape}")
    if x.dtype != w.dtype or x.dtype not in CONFIGS or target.dtype != torch.int64:
        raise ValueError(f"the dtypes must be twice one of {[*CONFIGS]}, and int64")
    on_one_device = x.device == w.device == target.device
    if not (on_one_device and (x.is_cuda or triton.knobs.runtime.interpret)):
        raise ValueError("the device must be one GPU, or the CPU with TRITON_INTERPRET=1")
    if max(M, V, H) > 2**30:
        raise ValueError(f"the shapes {x.shape}, {w.shape} are past the limit of 2**30 on an axis")
    if torch.is_grad_enabled() and (x.requires_grad or w.requires_grad):
        raise ValueError("linear_cross_entropy has no gradient: call it under torch.no_grad()")

    loss, config = x.new_empty(M, dtype=torch.float32), CONFIGS[x.dtype]
    grid = (triton.cdiv(M, config["BLOCK_M"]),)
    with torch.cuda.device(x.get_device()):
        linear_cross_entropy_kernel[grid](
            x, w, target, loss, M, V, H, ignore_index, *x.stride(), *w.stride(), **config
        )
    return loss


def run(M: int = 40, H: int = 48, V: int = 300) -> bool:
    """Return whether `linear_cross_entropy` matches torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, w = torch.randn(M, H, device=device), torch.randn(V, H, device=device) * H**-0.5
    target = torch.randint(V, (M,), device=device)
    target[1::3] = -100
    logits = x.double() @ w.double().T
    expected = torch.nn.functional.cross_entropy(logits, target, reduction="none").float()
    # Losses near log(V), after a few float32 roundings. TF32 would miss by 1e-3.
    return torch.allclose(linear_cross_entropy(x, w, target), expected, rtol=1e-6, atol=1e-5)


if __name__ == "__main__":
    print(run())
