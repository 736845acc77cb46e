# run: checked
import triton
import triton.language as tl


@triton.jit
def hello_kernel():
    print("I am program", tl.program_id(0), "of", tl.num_programs(0))


hello_kernel[(3,)]()
