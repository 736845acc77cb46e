# run: compiler, fails with: must have equal ranks
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def matvec_kernel(a_ptr, x_ptr, out_ptr):
    offs = tl.arange(0, 16)
    a = tl.load(a_ptr + offs[:, None] * 16 + offs[None, :])
    x = tl.load(x_ptr + offs)
    tl.store(out_ptr + offs, tl.dot(a, x))  # wrong
    # fix: tl.store(out_ptr + offs, tl.sum(a * x[None, :], axis=1))


a = torch.ones(16, 16, device="cuda")
out = a.new_empty(16)
matvec_kernel[(1,)](a, a[0], out)
print(out[0].item())
