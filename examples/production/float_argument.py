# run: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def width_kernel(out_ptr, factor):
    product = tl.full((), 1.0, tl.float32) * factor
    tl.store(out_ptr, product.dtype.primitive_bitwidth)


def width(out):
    width_kernel[(1,)](out, 0.1)
    return out


out = torch.zeros((), dtype=torch.int32, device="cuda")
for name, call in (("eager", width), ("compiled", torch.compile(width, fullgraph=True))):
    print(f"{name}: a float32 times the argument is a float{call(out).item()}")
