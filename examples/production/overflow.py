# run: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def offsets_kernel(out_ptr, stride):
    row = tl.program_id(0)
    tl.store(out_ptr + 3 * row, row * stride)
    tl.store(out_ptr + 3 * row + 1, (row * stride).to(tl.int64))
    tl.store(out_ptr + 3 * row + 2, row.to(tl.int64) * stride)


out = torch.empty(4, 3, dtype=torch.int64, device="cuda")
offsets_kernel[(4,)](out, 1_000_000_000)
print("row    row * stride    cast after   cast before")
for row, offsets in enumerate(out.tolist()):
    print(f"{row:3}  " + "".join(f"{offset:14}" for offset in offsets))
