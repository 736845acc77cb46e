# run: anywhere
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


def norm(x, pixels=1):
    batch, channels, height, width = x.shape
    y = torch.empty_like(x)
    norm_kernel[height * width // pixels, batch](x, y, height * width, channels, pixels)
    return y


x = torch.randn(2, 512, 4, 4, device="cuda")
expected = x * torch.rsqrt(x.square().mean(1, keepdim=True) + 1e-6)
torch.testing.assert_close(norm(x), expected)
print("It matches torch. Strides:", x.stride())
