# run: compiler, fails with: Mismatched type for
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def even_rows_kernel(out_ptr):
    row, cols = tl.program_id(0), tl.arange(0, 4)
    if row % 2 == 0:
        values = cols + 1
        values *= values
    else:
        values = 0  # wrong
        # fix: values = tl.zeros_like(cols)
    tl.store(out_ptr + row * 4 + cols, values)


out = torch.empty(2, 4, device="cuda")
even_rows_kernel[(2,)](out)
print(out.tolist())
