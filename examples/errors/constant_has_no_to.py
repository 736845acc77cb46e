# run: compiler, fails with: object has no attribute 'to'
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, stride):
    offs = tl.arange(0, 4)
    tl.store(out_ptr + offs * stride.to(tl.int64), offs)  # wrong
    # fix: tl.store(out_ptr + offs * tl.cast(stride, tl.int64), offs)


out = torch.empty(4, device="cuda")
count_kernel[(1,)](out, out.stride(0))
print(out.tolist())
