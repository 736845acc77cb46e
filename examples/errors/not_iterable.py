# run: interpreter, fails with: 'int' object is not iterable
# run fixed: interpreter
import triton
import triton.language as tl


@triton.jit
def peek_kernel():
    offs = tl.arange(0, 4)
    print(offs[0])  # wrong
    # fix: print(offs)


peek_kernel[(1,)]()
