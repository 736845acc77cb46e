# run: anywhere
# run: picture
import torch
import triton
import triton.language as tl


@triton.jit
def owner_kernel(out_ptr, M, N, stride_m, stride_n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    pid_m, pid_n = tl.program_id(0), tl.program_id(1)
    rows = pid_m * BLOCK_M + tl.arange(0, BLOCK_M)  # (BLOCK_M,)
    cols = pid_n * BLOCK_N + tl.arange(0, BLOCK_N)  # (BLOCK_N,)
    offs = rows[:, None] * stride_m + cols[None, :] * stride_n  # (BLOCK_M, BLOCK_N)
    mask = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(out_ptr + offs, 10 * pid_m + pid_n, mask=mask)


M, N = 5, 10
out = torch.empty(M, N, dtype=torch.int32, device="cuda")
grid = (triton.cdiv(M, 2), triton.cdiv(N, 4))
owner_kernel[grid](out, M, N, *out.stride(), BLOCK_M=2, BLOCK_N=4)
for row in out.tolist():
    print(*(f"{owner:02}" for owner in row))
