# run: interpreter
# run: gpu
# run: checked
import torch
import triton
import triton.language as tl


@triton.jit
def add_kernel(x_ptr, y_ptr):
    offs = tl.arange(0, 2)
    tl.store(x_ptr + offs, tl.load(x_ptr + offs) + tl.load(y_ptr + offs))


device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.tensor([1, 2], dtype=torch.bfloat16, device=device)
y = torch.tensor([10, 20], dtype=torch.bfloat16, device=device)
add_kernel[(1,)](x, y)
print(x.tolist())
