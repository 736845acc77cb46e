# run: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def row_kernel(x_ptr, out_ptr, row, n, stride_row, stride_col):
    cols = tl.arange(0, 4)
    offs = row * stride_row + cols * stride_col
    tl.store(out_ptr + cols, tl.load(x_ptr + offs, mask=cols < n), mask=cols < n)


x = torch.arange(12, device="cuda").view(3, 4)  # each element holds its own offset
for name, view in [("x", x), ("x.T", x.T), ("x[:, ::2]", x[:, ::2])]:
    out = torch.empty_like(view[1], memory_format=torch.contiguous_format)
    row_kernel[(1,)](view, out, 1, len(out), *view.stride())
    print(f"{name:9}  strides {view.stride()}  row 1 is {out.tolist()}")
