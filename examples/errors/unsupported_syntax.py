# run: compiler, fails with: unsupported AST node type: Break
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def length_kernel(x_ptr, out_ptr, n):
    length = 0
    for i in range(n):  # wrong
        if tl.load(x_ptr + i) == 0:  # wrong
            break  # wrong
        length += 1  # wrong
    # fix: while tl.load(x_ptr + length, mask=length < n, other=0) != 0:
    # fix:     length += 1
    tl.store(out_ptr, length)


x = torch.tensor([7, 7, 7, 0, 7], device="cuda")
out = torch.empty(1, dtype=torch.int32, device="cuda")
length_kernel[(1,)](x, out, len(x))
print(out.item())
