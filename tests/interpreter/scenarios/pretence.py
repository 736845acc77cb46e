"""Scripts written for a GPU."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from triton_katas import interpreter


@triton.jit
def double_kernel(x_ptr, out_ptr, N: tl.constexpr):
    tl.store(out_ptr + tl.arange(0, N), 2 * tl.load(x_ptr + tl.arange(0, N)))


def double(x):
    assert x.is_cuda
    out = torch.empty(x.shape, device=x.device)
    with torch.cuda.device(x.device), torch.cuda.device_of(x):
        double_kernel[(1,)](x.contiguous(), out, x.numel())
    return out


def check_every_way_to_name_the_device():
    driver = triton.runtime.driver.active
    for device in ("cuda", "cuda:0", 0, torch.device(0), driver.get_active_torch_device()):
        x = torch.ones(4)
        made = torch.ones(4, device=device), torch.as_tensor(x, device=device)
        for y in (*made, x.to(device), x.cuda(), x.to(device, torch.float16).float()):
            assert y.device == torch.device("cuda:0") and y.data_ptr() != x.data_ptr()
            assert (double(y).cpu() + x).numpy().tolist() == [3] * 4
        assert x.device.type == "cpu" and not (x * 2).is_cuda


def check_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda
    torch.set_default_device("cuda")
    assert torch.ones(1).is_cuda and not torch.ones(1, device="cpu").is_cuda
    torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


def check_generators_and_seeds():
    def draw():
        generator = torch.Generator(device="cuda").manual_seed(1)
        torch.cuda.manual_seed(2)
        return torch.randn(4, device="cuda", generator=generator) + torch.rand(4, device="cuda")

    assert torch.equal(draw(), draw())


def check_streams_events_and_timers():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(torch.cuda.Stream()), interpreter.watch() as watch:
        start.record()
        times = triton.testing.do_bench(lambda: None, quantiles=[0.5, 0.2, 0.8])
        end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 0 and len(times) == 3
    assert [notice.code for notice in watch.notices] == ["not-timed"]


def check_the_target():
    interpreter.pretend_cuda("sm_80", sms=3)
    assert torch.cuda.get_device_capability() == (8, 0)
    assert torch.cuda.get_device_properties("cuda").multi_processor_count == 3
    assert triton.runtime.driver.active.get_current_target().arch == 80
    interpreter.pretend_cuda()


def check_modules_autograd_and_optimizers():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return double(x)

        @staticmethod
        def backward(ctx, grad):
            return double(grad.to("cuda"))

    for layer in (torch.nn.Linear(4, 4).cuda(), torch.nn.Linear(4, 4).to("cuda")):
        optimizer = torch.optim.AdamW(layer.parameters())
        with interpreter.watch() as watch:
            with torch.autocast("cuda", enabled=False):
                Double.apply(layer(torch.ones(4, device="cuda"))).sum().backward()
            optimizer.step()
        assert layer.bias.is_cuda and layer.bias.grad.tolist() == [2] * 4 and not watch.notices


def check_custom_ops_and_compile():
    @torch.library.custom_op("scenario::double", mutates_args=(), device_types="cuda")
    def op(x: torch.Tensor) -> torch.Tensor:
        return double(x)

    assert torch.compile(op)(torch.ones(2, device="cuda")).tolist() == [2, 2]


def check_16_bit_products_are_rounded_once_and_refused_as_in_torch():
    for dtype in (torch.float16, torch.bfloat16):
        a, b = (torch.randn(33, 33, device="cuda", dtype=dtype) for _ in range(2))
        exact, out = (a.float() @ b.float()).to(dtype), torch.empty_like(a).t()
        assert torch.mm(a, b, out=out) is out and out.stride() == (1, 33)
        for product in (a @ b, a.mm(b), out, torch.nn.functional.linear(a, weight=b.t())):
            assert product.is_cuda and product.dtype == dtype and torch.equal(product, exact)
        with pytest.raises(RuntimeError, match="dtype"):
            a @ b.float()
        with pytest.raises(RuntimeError, match="dtype"):
            torch.mm(a, b, out=out.float())
        (a.requires_grad_() @ b).sum().backward()
        torch.testing.assert_close(a.grad[0], b.float().sum(1).to(dtype))
        with pytest.raises(RuntimeError, match="automatic differentiation"):
            torch.mm(a, b, out=out)


def check_tensors_left_on_the_cpu():
    out = torch.empty(4, device="cuda")
    with interpreter.watch() as watch:
        double_kernel[(1,)](torch.from_numpy(np.ones(8, np.float32))[:4], out, 4)
        torch.allclose(out, torch.ones(4) * 2)
        out.copy_(torch.ones(4))[torch.tensor([0])] * torch.tensor(2.0)
    assert [notice.code for notice in watch.notices] == ["cpu-tensor", "mixed-devices"]


def check_meta_tensors_are_refused():
    with pytest.raises(ValueError, match="meta device"):
        double_kernel[(1,)](torch.ones(4).to("meta"), torch.empty(4, device="cuda"), 4)
