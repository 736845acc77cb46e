# run: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def sum_kernel(x_ptr, out_ptr, BLOCK: tl.constexpr):
    x = tl.load(x_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.atomic_add(out_ptr, tl.sum(x, axis=0))


torch.manual_seed(0)
x = torch.randn(4096 * 1024, device="cuda")
for _ in range(4):
    out = torch.zeros((), device="cuda")
    sum_kernel[(4096,)](x, out, BLOCK=1024)
    print(f"{out.item():.4f}")
print(f"{x.double().sum().item():.4f} in float64")
