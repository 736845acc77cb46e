# run: checked
# run: picture
import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(x_ptr, out_ptr, BLOCK: tl.constexpr):
    pid = tl.program_id(0)
    offs = pid * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs)
    print("program", pid, "offs", offs, "x", x)
    tl.store(out_ptr + offs, 2 * x)


x = torch.tensor([3, 1, 4, 1, 5, 9, 2, 6], device="cuda")
out = torch.empty_like(x)
double_kernel[(2,)](x, out, BLOCK=4)
print("out", out.tolist())
