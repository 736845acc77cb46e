# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Write new tokens' keys and values into a paged cache, in place."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)


@triton.jit
def kv_cache_append_kernel(
    new_k_ptr, new_v_ptr, k_ptr, v_ptr, table_ptr, lens_ptr, L, H, D, pages, page_size, width,
    stride_kp, stride_kt, stride_kh, stride_kd, stride_vp, stride_vt, stride_vh, stride_vd,
    BLOCK_H: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Copy one new token into its slot of both caches. BLOCK_H >= H and BLOCK_D >= D.

    new_k and new_v are (B, L, H, D), table is (B, width) and lens is (B,), all contiguous.
    The caches k and v are (pages, page_size, H, D), and strided.
    """
    token = tl.program_id(0).to(tl.int64)
    b = token // L
    n = tl.load(lens_ptr + b) + token % L  # the token's position in its sequence
    listed = (n >= 0) & (n < width * page_size)
    page = tl.load(table_ptr + b * width + n // page_size, mask=listed, other=-1).to(tl.int64)
    slot = n % page_size

    head = tl.arange(0, BLOCK_H).to(tl.int64)[:, None]
    d = tl.arange(0, BLOCK_D).to(tl.int64)[None, :]
    mask = (head < H) & (d < D) & (page >= 0) & (page < pages)  # (BLOCK_H, BLOCK_D)
    offs = (token * H + head) * D + d
    k_ptrs = k_ptr + page * stride_kp + slot * stride_kt + head * stride_kh + d * stride_kd
    v_ptrs = v_ptr + page * stride_vp + slot * stride_vt + head * stride_vh + d * stride_vd
    tl.store(k_ptrs, tl.load(new_k_ptr + offs, mask=mask, other=0.0), mask=mask)
    tl.store(v_ptrs, tl.load(new_v_ptr + offs, mask=mask, other=0.0), mask=mask)


def kv_cache_append(
    key: torch.Tensor, value: torch.Tensor, key_cache: torch.Tensor, value_cache: torch.Tensor,
    block_table: torch.Tensor, seq_lens: torch.Tensor,
) -> None:  # fmt: skip
    """Write L new tokens, (B, L, H, D), after the `seq_lens[b]` that each sequence has."""
    tensors = (key, value, key_cache, value_cache, block_table, seq_lens)
    (B, L, H, D), (pages, page_size), width = key.shape, key_cache.shape[:2], block_table.shape[-1]
    shapes = [key.shape] * 2 + [(pages, page_size, H, D)] * 2 + [(B, width), (B,)]
    if (got := [x.shape for x in tensors]) != shapes:
        raise ValueError(f"shapes must be {shapes}, got {got}")
    if key.dtype not in DTYPES or any(x.dtype != key.dtype for x in tensors[:4]):
        raise ValueError(f"keys, values and caches must share a dtype among {DTYPES}")
    if any(x.dtype not in (torch.int32, torch.int64) for x in tensors[4:]):
        raise ValueError("the dtypes of block_table and seq_lens must be int32 or int64")
    if any(x.device != key.device for x in tensors):
        raise ValueError(f"devices must match, got {[x.device for x in tensors]}")
    if not (key.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {key.device}: use a GPU, or set TRITON_INTERPRET=1")
    if key.numel() == 0 or key_cache.numel() == 0:
        return

    new_k, new_v, table, lens = (x.contiguous() for x in (key, value, block_table, seq_lens))
    BLOCK_H, BLOCK_D = triton.next_power_of_2(H), triton.next_power_of_2(D)
    grid = (B * L,)
    with torch.cuda.device(key.get_device()):  # Triton launches on the current GPU
        kv_cache_append_kernel[grid](
            new_k, new_v, key_cache, value_cache, table, lens, L, H, D, pages, page_size, width,
            *key_cache.stride(), *value_cache.stride(), BLOCK_H, BLOCK_D,
        )  # fmt: skip


def run(B: int = 3, L: int = 2, H: int = 2, D: int = 24) -> bool:
    """Return whether the caches end as indexing leaves them, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    page_size, seq_lens = 4, 3 * torch.arange(B, device=device)
    width = triton.cdiv(3 * B + L, page_size)
    table = torch.randperm(B * width, device=device).view(B, width)
    new = torch.randn(2, B, L, H, D, device=device)
    caches = torch.randn(2, B * width, page_size, H, D, device=device)
    expected = caches.clone()
    n = seq_lens[:, None] + torch.arange(L, device=device)
    expected[:, table.gather(1, n // page_size), n % page_size] = new
    kv_cache_append(new[0], new[1], caches[0], caches[1], table, seq_lens)
    # Values are only moved, and every other slot must be as it was.
    return torch.allclose(caches, expected, rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
