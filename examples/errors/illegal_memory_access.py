# run: gpu, fails with: an illegal memory access
# run: checked, fails with: MemoryFault
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def lookup_kernel(table_ptr, ids_ptr, out_ptr, size):
    offs = tl.arange(0, 4)
    ids = tl.load(ids_ptr + offs)
    found = tl.load(table_ptr + ids)  # wrong
    # fix: found = tl.load(table_ptr + ids, mask=(ids >= 0) & (ids < size), other=0)
    tl.store(out_ptr + offs, found)


table = torch.tensor([10, 11, 12], device="cuda")
ids = torch.tensor([2, 0, 1, 2**40], device="cuda")  # the last is padding
out = torch.empty_like(ids)
lookup_kernel[(1,)](table, ids, out, len(table))
print(out.tolist())
