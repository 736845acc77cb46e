# run: interpreter
# run: gpu
# run fixed: interpreter
import torch
import triton
import triton.language as tl


@triton.jit
def window_kernel(out_ptr):
    offs = tl.arange(0, 8)
    tl.store(out_ptr + offs, 1, mask=(offs >= 2) and (offs < 6))  # wrong
    # fix: tl.store(out_ptr + offs, 1, mask=(offs >= 2) & (offs < 6))


device = "cuda" if torch.cuda.is_available() else "cpu"
out = torch.zeros(8, dtype=torch.int32, device=device)
window_kernel[(1,)](out)
print(out.tolist())
