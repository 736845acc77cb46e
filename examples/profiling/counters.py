# run: gpu-record
import csv
import shutil
import subprocess
import sys

import torch
import triton
import triton.language as tl

WIDTHS = (1, 16, 64)
METRICS = {
    "Duration, ns": "gpu__time_duration.sum",
    "SM, % of peak": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "L1, % of peak": "l1tex__throughput.avg.pct_of_peak_sustained_active",
    "L2, % of peak": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "DRAM, % of peak": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "Load requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "Sectors loaded": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "Sectors stored": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "Bytes read from DRAM": "dram__bytes_read.sum",
    "Local sectors stored": "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",
    "Registers a thread": "launch__registers_per_thread",
    "Occupancy, %": "sm__warps_active.avg.pct_of_peak_sustained_active",
}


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


def show(report):
    """Print ncu's CSV, which has a row of units and then one for each launch, on its side."""
    _, *launches = csv.DictReader(line for line in report.splitlines() if line.startswith('"'))
    assert len(launches) == len(WIDTHS), report
    print(f"{'PIXELS':22}" + "".join(f"{pixels:>16}" for pixels in WIDTHS))
    for label, metric in METRICS.items():
        cells = [launch[metric] for launch in launches]
        cells = [f"{int(cell):,}" if cell.isdigit() else cell for cell in cells]
        print(f"{label:22}" + "".join(f"{cell:>16}" for cell in cells))


x = torch.randn(16, 512, 64, 64, device="cuda")
for pixels in WIDTHS:
    norm(x, pixels)
torch.cuda.synchronize()

if sys.argv[1:] != ["profiled"]:  # run this file again, under ncu
    command = [
        shutil.which("ncu") or "/usr/local/cuda/bin/ncu",
        "--kernel-name", "norm_kernel",
        "--metrics", ",".join(METRICS.values()),
        "--clock-control", "none",
        "--page", "raw", "--csv", "--print-units", "base",
        sys.executable, __file__, "profiled",
    ]  # fmt: skip
    ncu = subprocess.run(command, capture_output=True, text=True)
    assert ncu.returncode == 0, ncu.stdout + ncu.stderr
    print(f"x is {list(x.shape)}: {x.nbytes:,} bytes, or {x.nbytes // 32:,} sectors\n")
    show(ncu.stdout)
