# run: gpu-record
from functools import partial

import torch
import triton
import triton.language as tl

from triton_katas.bench.timing import race


@triton.jit
def norm_kernel(x_ptr, y_ptr, n_pixels, CHANNELS: tl.constexpr, PIXELS: tl.constexpr):
    image = tl.program_id(1) * CHANNELS * n_pixels
    pixels = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)
    offs = image + tl.arange(0, CHANNELS)[:, None] * n_pixels + pixels[None, :]
    x = tl.load(x_ptr + offs)  # [CHANNELS, PIXELS]
    scale = tl.rsqrt(tl.sum(x * x, axis=0) / CHANNELS + 1e-6)
    tl.store(y_ptr + offs, x * scale[None, :])


def norm(x, pixels=1):
    batch, channels, height, width = x.shape
    y = torch.empty_like(x)
    norm_kernel[height * width // pixels, batch](x, y, height * width, channels, pixels)
    return y


x = torch.randn(16, 512, 64, 64, device="cuda")
expected = x * torch.rsqrt(x.square().mean(1, keepdim=True) + 1e-6)
calls = {f"PIXELS = {pixels}": partial(norm, x, pixels) for pixels in (1, 4, 16, 32, 64)}
outputs = [call() for call in calls.values()]  # all kept, so none reuses another's memory
for y in outputs:
    torch.testing.assert_close(y, expected)

timings = race({**calls, "a copy of x": x.clone})
print(f"{'':14}{'µs':>8}{'GB/s':>8}")
for name, timing in timings.items():
    print(f"{name:14}{timing.median_us:8.0f}{2 * x.nbytes / timing.median_us / 1e3:8.0f}")
