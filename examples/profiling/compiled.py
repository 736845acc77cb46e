# run: compiler
import re
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import triton
import triton.language as tl


@triton.jit
def norm_kernel(x_ptr, y_ptr, n_pixels, CHANNELS: tl.constexpr, PIXELS: tl.constexpr):
    image = tl.program_id(1) * CHANNELS * n_pixels
    pixels = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)
    offs = image + tl.arange(0, CHANNELS)[:, None] * n_pixels + pixels[None, :]
    x = tl.load(x_ptr + offs)  # [CHANNELS, PIXELS]
    scale = tl.rsqrt(tl.sum(x * x, axis=0) / CHANNELS + 1e-6)
    tl.store(y_ptr + offs, x * scale[None, :])


def resources(kernel):
    """Ask cuobjdump, which comes with Triton, what one thread needs."""
    with TemporaryDirectory() as folder:
        cubin = Path(folder, "kernel.cubin")
        cubin.write_bytes(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
        return re.search(r"REG:\d+ STACK:\d+", subprocess.check_output(command, text=True))[0]


x, y = torch.empty(2, 1, 512, 64, 64, device="cuda")
for pixels in (1, 16, 64):
    kernel = norm_kernel[1, 1](x, y, 4096, 512, pixels)  # the grid is no part of the code
    ttgir = kernel.asm["ttgir"]
    block, layout = re.search(r"tt\.load .*tensor<(\w+)x!tt\.ptr<f32>, (#\w+)>", ttgir).groups()
    fields = re.search(rf"{layout} = #ttg\.blocked<{{(.*)}}>", ttgir)[1]
    accesses = Counter(re.findall(r"\b(?:ld|st)\.global\S*", kernel.asm["ptx"]))

    print(f"PIXELS = {pixels}, so the block is {block}")
    print("  cubin ", resources(kernel))
    print("  TTGIR ", fields)
    print("  PTX   ", ", ".join(f"{count} × {name}" for name, count in accesses.items()))
    print()
