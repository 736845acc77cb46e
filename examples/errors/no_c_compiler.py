# run: cpu, fails with: Failed to find C compiler
import os

from triton.runtime.build import compile_module_from_src

os.environ.pop("CC", None)
os.environ["PATH"] = ""  # as on a machine with neither gcc nor clang
compile_module_from_src("", "launcher")  # as a first launch on a GPU does
