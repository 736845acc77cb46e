# run: cpu, fails with: should be defined in a Python file
# run fixed: cpu
# fix: from pathlib import Path
SOURCE = """
import triton

@triton.jit
def idle_kernel():
    pass

print("defined", idle_kernel.__name__)
"""

exec(SOURCE)  # wrong
# fix: Path("kernels.py").write_text(SOURCE)
# fix: import kernels
