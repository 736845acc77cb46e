# run: compiler, fails with: Did you forget to add @triton.jit
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def pick_kernel(x_ptr, out_ptr):
    offs = tl.arange(0, 2)
    x = x_ptr[2 * offs]  # wrong
    # fix: x = tl.load(x_ptr + 2 * offs)
    tl.store(out_ptr + offs, x)


x = torch.tensor([5, 6, 7, 8], device="cuda")
out = x.new_empty(2)
pick_kernel[(1,)](x, out)
print(out.tolist())
