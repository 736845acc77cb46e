# run: compiler, fails with: unexpected keyword argument 'dim'
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def sum_kernel(out_ptr):
    x = tl.arange(0, 4)
    tl.store(out_ptr, tl.sum(x, dim=0))  # wrong
    # fix: tl.store(out_ptr, tl.sum(x, axis=0))


out = torch.empty(1, device="cuda")
sum_kernel[(1,)](out)
print(out.item())
