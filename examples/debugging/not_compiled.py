# run: interpreter
# run: compiler, fails with: CompilationError
import torch
import triton
import triton.language as tl


@triton.jit
def primes_kernel(out_ptr):
    for i, prime in enumerate([2, 3, 5, 7]):
        tl.store(out_ptr + i, prime)


device = "cuda" if torch.cuda.is_available() else "cpu"
out = torch.empty(4, dtype=torch.int32, device=device)
primes_kernel[(1,)](out)
print(out.tolist())
