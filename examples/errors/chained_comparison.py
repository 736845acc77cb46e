# run: compiler, fails with: simultaneous multiple comparison (before Triton 3.9)
# run: checked
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def window_kernel(out_ptr, start, stop):
    offs = tl.arange(0, 8)
    inside = offs >= start & offs < stop  # wrong
    # fix: inside = (offs >= start) & (offs < stop)
    tl.store(out_ptr + offs, 1, mask=inside)


out = torch.zeros(8, dtype=torch.int32, device="cuda")
window_kernel[(1,)](out, 2, 5)
print(out.tolist())
