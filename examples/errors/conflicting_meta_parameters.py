# run: compiler, fails with: Conflicting meta-parameters
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": 4}), triton.Config({"BLOCK": 8})], key=["n"])
@triton.jit
def count_kernel(out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, offs, mask=offs < n)


out = torch.empty(6, device="cuda")
count_kernel[(2,)](out, 6, BLOCK=4)  # wrong
# fix: count_kernel[lambda meta: (triton.cdiv(6, meta["BLOCK"]),)](out, 6)
print(out.tolist())
