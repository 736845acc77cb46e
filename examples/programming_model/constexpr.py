# run: compiler
import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(x_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n)
    tl.static_print("    compiling for", x.dtype, "and BLOCK", BLOCK)
    tl.store(x_ptr + offs, 2 * x, mask=offs < n)


for n, dtype, block in [
    (1000, torch.float32, 256),
    (3000, torch.float32, 256),
    (3000, torch.float32, 512),
    (3000, torch.float16, 512),
    (4096, torch.float16, 512),
]:
    print(f"n={n}, {dtype}, BLOCK={block}")
    x = torch.ones(n, dtype=dtype, device="cuda")
    double_kernel[(triton.cdiv(n, block),)](x, n, BLOCK=block)
