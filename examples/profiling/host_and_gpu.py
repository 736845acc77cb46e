# run: gpu-record
import time

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch.autograd import DeviceType
from torch.profiler import profile

STEPS = 20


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


def steps(x):
    """Run the layer STEPS times, and return the µs that the host took to queue each."""
    started = time.perf_counter()
    for _ in range(STEPS):
        F.silu(norm(x))
    queued = time.perf_counter()
    torch.cuda.synchronize()
    return (queued - started) / STEPS * 1e6


def show(rows):
    print(f"{'Name':40}{'Self CPU':>12}{'Self CUDA':>12}{'# of Calls':>12}")
    for row in sorted(rows, key=lambda row: -row.self_device_time_total):
        cpu, gpu = row.self_cpu_time_total / STEPS, row.self_device_time_total / STEPS
        print(f"{row.key[:40]:40}{cpu:12.1f}{gpu:12.1f}{row.count:12}")


inputs = [torch.randn(shape, device="cuda") for shape in [(1, 512, 8, 8), (16, 512, 64, 64)]]
for x in inputs:
    steps(x)  # compiles the kernel, and fills torch's pool of memory
host_times = [steps(x) for x in inputs]  # before the profiler, which slows the host

for x, host in zip(inputs, host_times, strict=True):
    with profile(acc_events=True) as profiler:
        steps(x)
    rows = profiler.key_averages()
    gpu = sum(row.self_device_time_total for row in rows if row.device_type == DeviceType.CUDA)
    assert gpu > 0, "the profiler saw no kernel"
    print(f"x is {list(x.shape)}. In µs a step: host {host:.1f}, GPU {gpu / STEPS:.1f}")
    show(rows)
    print()
