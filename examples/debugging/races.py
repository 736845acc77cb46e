# run: interpreter
# run: gpu
# run: checked, fails with: WriteRace
# run fixed: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(total_ptr):
    tl.store(total_ptr, tl.load(total_ptr) + 1)  # wrong
    # fix: tl.atomic_add(total_ptr, 1)


device = "cuda" if torch.cuda.is_available() else "cpu"
total = torch.zeros((), dtype=torch.int32, device=device)
count_kernel[(100,)](total)
print("100 programs counted to", total.item())
