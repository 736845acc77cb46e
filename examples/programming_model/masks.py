# run: interpreter
# run: checked, fails with: MemoryFault
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def fill_kernel(out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, 7)  # wrong
    # fix: tl.store(out_ptr + offs, 7, mask=offs < n)


device = "cuda" if torch.cuda.is_available() else "cpu"
memory = torch.zeros(10, dtype=torch.int32, device=device)
out, neighbour = memory[:6], memory[6:]
fill_kernel[(triton.cdiv(6, 4),)](out, 6, BLOCK=4)
print("out      ", out.tolist())
print("neighbour", neighbour.tolist())
