# run: compiler, fails with: must be 16-byte aligned
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def sum_kernel(x_desc, out_ptr):
    tl.store(out_ptr, tl.sum(x_desc.load([0, 0])))


x = torch.ones(8, 6, device="cuda")  # a row is 24 bytes
# fix: x = torch.nn.functional.pad(x, (0, 2))[:, :6]
out = x.new_empty(1)
sum_kernel[(1,)](TensorDescriptor.from_tensor(x, [8, 8]), out)
print(out.item())
