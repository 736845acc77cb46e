# run: compiler, fails with: Expected pointer argument to have shape
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def table_kernel(out_ptr):
    rows, cols = tl.arange(0, 2)[:, None], tl.arange(0, 4)[None, :]
    tl.store(out_ptr + rows * 4, rows + cols)  # wrong
    # fix: tl.store(out_ptr + rows * 4 + cols, rows + cols)


out = torch.empty(2, 4, device="cuda")
table_kernel[(1,)](out)
print(out.tolist())
