# run: interpreter, fails with: 0 active drivers
# run: gpu
# run fixed: gpu
import torch
import triton
import triton.language as tl

configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]


@triton.autotune(configs, key=[])  # wrong
# fix: @triton.autotune(configs, key=[], reset_to_zero=["total_ptr"])
@triton.jit
def count_kernel(total_ptr):
    tl.atomic_add(total_ptr, 1)


device = "cuda" if torch.cuda.is_available() else "cpu"
for call in ("first", "second"):
    total = torch.zeros((), dtype=torch.int32, device=device)
    count_kernel[(100,)](total)
    print(call, "call:", total.item())
