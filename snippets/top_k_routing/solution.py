# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""A mixture of experts' router: each token's k best experts, and a softmax over those."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
TILE = 1024  # logits a program, and so the most experts


@triton.jit
def top_k_routing_kernel(
    logits_ptr, weights_ptr, experts_ptr, T, E, K,
    BLOCK_T: tl.constexpr, BLOCK_E: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Route BLOCK_T tokens. BLOCK_E >= E and BLOCK_K >= K.

    logits is (T, E), and weights and experts are (T, K). All are contiguous.
    """
    t = tl.program_id(0).to(tl.int64) * BLOCK_T + tl.arange(0, BLOCK_T)[:, None]
    e = tl.arange(0, BLOCK_E)[None, :]
    slots = tl.arange(0, BLOCK_K)[None, :]
    x = tl.load(logits_ptr + t * E + e, mask=(t < T) & (e < E), other=0.0).to(tl.float32)
    x = tl.where(x != x, float("inf"), x)  # a NaN equals nothing, so it could never be found

    free = tl.broadcast_to(e < E, (BLOCK_T, BLOCK_E))  # the experts not yet chosen
    chosen = tl.full((BLOCK_T, BLOCK_K), float("-inf"), dtype=tl.float32)  # the winners' logits
    experts = tl.zeros((BLOCK_T, BLOCK_K), dtype=tl.int32)
    for slot in range(K):
        best = tl.max(tl.where(free, x, float("-inf")), axis=1)[:, None]
        winner = tl.min(tl.where(free & (x == best), e, E), axis=1)[:, None]
        free &= e != winner
        chosen = tl.where(slots == slot, best, chosen)
        experts = tl.where(slots == slot, winner, experts)

    exps = tl.exp(chosen - tl.max(chosen, axis=1)[:, None])  # spare slots give 0
    weights = exps / tl.sum(exps, axis=1)[:, None]
    mask = (t < T) & (slots < K)
    tl.store(weights_ptr + t * K + slots, weights, mask=mask)
    tl.store(experts_ptr + t * K + slots, experts, mask=mask)


def top_k_routing(logits: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return float32 weights and int64 experts, each (T, k), with the best expert first."""
    if logits.ndim != 2 or not 1 <= k <= logits.shape[1] <= TILE:
        got = f"{logits.shape} and k = {k}"
        raise ValueError(f"the shape must be (T, E), with 1 <= k <= E <= {TILE}, got {got}")
    if logits.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {logits.dtype}")
    if not (logits.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {logits.device}: use a GPU, or set TRITON_INTERPRET=1")
    x, (T, E) = logits.contiguous(), logits.shape
    weights = x.new_empty((T, k), dtype=torch.float32)
    experts = x.new_empty((T, k), dtype=torch.int64)

    BLOCK_E, BLOCK_K = triton.next_power_of_2(E), triton.next_power_of_2(k)
    BLOCK_T = TILE // BLOCK_E
    grid = (triton.cdiv(T, BLOCK_T),)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU
        top_k_routing_kernel[grid](x, weights, experts, T, E, k, BLOCK_T, BLOCK_E, BLOCK_K)
    return weights, experts


def run(T: int = 50, E: int = 60, k: int = 6) -> bool:
    """Return whether `top_k_routing` matches a sort and a softmax, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    logits = torch.randn(T, E, device=device)
    best, order = logits.sort(dim=1, descending=True, stable=True)  # topk breaks ties as it likes
    weights, experts = top_k_routing(logits, k)
    # Each weight takes an approximate exponential, a short sum and a division.
    close = torch.allclose(weights, best[:, :k].softmax(dim=1), rtol=5e-6, atol=0)
    return close and torch.equal(experts, order[:, :k])


if __name__ == "__main__":
    print(run())
