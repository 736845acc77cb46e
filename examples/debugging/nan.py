# run: interpreter
# run: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def relu_kernel(x_ptr, out_ptr):
    x = tl.load(x_ptr)
    tl.store(out_ptr, tl.maximum(x, 0.0))
    tl.store(out_ptr + 1, tl.maximum(x, 0.0, propagate_nan=tl.PropagateNan.ALL))


device = "cuda" if torch.cuda.is_available() else "cpu"
out = torch.empty(2, device=device)
relu_kernel[(1,)](torch.tensor(float("nan"), device=device), out)
print("default:", out[0].item(), " propagate_nan:", out[1].item())
