# run: compiler, fails with: Cannot have `return` statements inside
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def find_kernel(x_ptr, out_ptr, n):
    first = n
    for i in range(n):
        if tl.load(x_ptr + i) == 0:
            tl.store(out_ptr, i)  # wrong
            return  # wrong
            # fix: first = tl.minimum(first, i)
    tl.store(out_ptr, first)


x = torch.tensor([7, 7, 0, 7, 0], device="cuda")
out = x.new_empty(1)
find_kernel[(1,)](x, out, len(x))
print(out.item())
