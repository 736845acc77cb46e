"""The spec of the two normalisation drop-ins, which differ by the centring and the bias."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from triton_katas.families import models, norms, training
from triton_katas.families.common import case, nbytes, refusals, torch_peers
from triton_katas.families.constants import lowered
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    normal,
    planted,
)
from triton_katas.spec.usage import Contract, Samples, Usage

VECTORS = ("weight", "bias")
# With these, a row of 9 is a long one.
SMALL = lowered(HELD_FORWARD=8, HELD_BACKWARD=8, STEP=16, PARTS=4)


def sixteenths(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Fill with numbers whose sums are exact in every dtype, and whose mean is not zero."""
    return rng.integers(-48, 80, shape) / 16


def ramp(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Fill with rows whose parts have different means, as a long row's do."""
    return np.asarray(rng.integers(-32, 32, shape) + np.linspace(0, 64, shape[-1]) // 1) / 16


@dataclass(frozen=True)
class Norm:
    """Layer norm if it is `centred`, and otherwise RMS norm."""

    centred: bool

    @property
    def op(self) -> str:
        """Its name in `torch.nn.functional`."""
        return "layer_norm" if self.centred else "rms_norm"

    def arguments(
        self, shape: tuple[int, ...], dtype: str = "float32", axes: int = 1, **like: Any
    ) -> dict[str, Any]:
        """Return a call with no residual. `like` goes to the input's `Tensor`."""
        x = Tensor(shape, dtype, **like)
        vectors = dict.fromkeys(VECTORS[: 1 + self.centred], Tensor(shape[-axes:], dtype, x.layout))
        rest = {"eps": 1e-5, "residual": None}
        return {"input": x, "normalized_shape": shape[-axes:], **vectors, **rest}

    def fused(self, shape: tuple[int, ...], dtype: str = "float32", **like: Any) -> dict[str, Any]:
        """Return a call with a residual."""
        like.setdefault("fill", sixteenths)
        args = self.arguments(shape, dtype, **like)
        return args | {"residual": args["input"]}

    def rows(self, input: Array, normalized_shape: Any, eps: Any, residual: Any) -> norms.Rows:
        h = input if residual is None else input + residual
        return norms.normalise(h, normalized_shape, 2.0**-23 if eps is None else eps, self.centred)

    def reference(self, weight: Any, bias: Any = None, **args: Any) -> Any:
        y = self.rows(**args).output(weight, bias)
        return y if args["residual"] is None else (y, Expect(args["input"] + args["residual"]))

    def gradients(self, grad: Any, weight: Any, bias: Any = None, **args: Any) -> dict[str, Expect]:
        dy, dh = (grad, 0.0) if args["residual"] is None else grad
        rows = self.rows(**args)
        found = {"input": rows.input_gradient(dy, weight, dh)}
        if args["residual"] is not None:
            found["residual"] = found["input"]
        if weight is not None:
            found["weight"] = rows.weight_gradient(dy)
        if bias is not None:
            found["bias"] = rows.across_rows(dy, abs(dy))
        return found

    def slices(self, input: Big, residual: Big, grad: Any, **rest: Any) -> Iterator[Any]:
        rest |= {name: rest[name][:] for name in VECTORS if name in rest}
        for part in ends(input.shape[0], 4):
            args = {"input": input[part], "residual": residual[part], **rest}
            yield part, self.reference(**args)
            yield part, {"input": self.gradients([g[part] for g in grad], **args)["input"]}

    def eager(self, input: Any, residual: Any = None, **args: Any) -> Any:
        import torch

        h = input if residual is None else input + residual
        y = getattr(torch.nn.functional, self.op)(h, **args)
        return y if residual is None else (y, h)

    def small_cases(self) -> Iterator[Case]:
        plain, fused = self.arguments, self.fused
        yield from both(plain((1, 1)))
        yield from both(fused((3, 5)))
        yield from both(fused((2, 2, 3, 5), axes=2) | {"weight": None})
        yield from both(plain((5, 19), fill=normal(1e-3)) | {"eps": 0.0})
        yield from both(plain((5, 19), "float16", fill=normal(500), layout="transposed"))
        yield from both(fused((5, 19), "bfloat16", layout="sliced"))
        yield from both(plain((5, 19), "bfloat16") | {"weight": Tensor((19,))})
        yield from both(fused((19, 600)), "rows in pieces", sms=1)
        yield case(plain((3, 19), fill=planted(normal(), ((0, 3), np.nan))), "a NaN")
        if self.centred:
            yield from both(plain((4, 40), fill=normal(1, 3000)) | {"bias": None}, "a large mean")
            yield from both(plain((1, 70), fill=normal(1, 3000)), "a large mean", call=SMALL)
        else:
            yield from both(plain((4, 19), fill=normal(1e-3)) | {"eps": None}, "values near eps")
        for shape, kernel in (((1, 75), "parts_kernel"), ((5, 21), "long_kernel")):
            options: dict[str, Any] = {"call": SMALL, "sms": 2, "launches": (kernel,)}
            yield from both(fused(shape, fill=ramp), "as long rows", **options)
        for name in ("input", *VECTORS[: 1 + self.centred]):
            args = plain((3, 300))
            args[name] = replace(args[name], requires_grad=True)
            yield case(args, f"only the {name}'s gradient", grad=Tensor((3, 300)))
        yield training.backward(plain((4, 19)), Tensor((4, 19), layout="broadcast"))
        yield from both(fused((0, 3)))
        for name in ("weight", "residual"):
            yield from refusals(fused((2, 3)), name, ("shape", "device"))
        yield case(plain((2, 3)) | {"normalized_shape": (2,)}, raises="normalized_shape")
        yield case(plain((2, 3)) | {"input": Tensor((2, 3), "int32")}, raises="dtype")

    def gpu_cases(self) -> Iterator[Case]:
        """Yield each path of the plan, and the widths at which it changes."""
        widest = 12288 if self.centred else 16384  # that the backward pass holds in registers
        for shape in ((70001, 8), (9001, 128), (2500, 1001), (601, 2560), (140, widest)):
            yield from both(self.arguments(shape, "bfloat16", fill=normal(1, 1)), gpu_only=True)
        for shape in ((601, 4096), (1201, 2048), (5, 32768)):
            yield from both(self.fused(shape, "bfloat16"), gpu_only=True)
        for shape in ((140, 32769), (1, 2**21 + 16)):
            yield from both(self.fused(shape, fill=ramp), gpu_only=True)
        for shape in ((2**19 + 5, 4096), (2**15 + 5, 2**16)):
            args = self.fused(shape, "bfloat16")
            yield training.huge(args, (args["input"],) * 2, self.slices)

    def spec(self) -> Spec:
        return Spec(
            reference=self.reference,
            gradients=self.gradients,
            tolerance=norms.TOLERANCE,
            cases=[*self.small_cases(), *self.gpu_cases()],
            trace=case(self.fused((3, 6))),
            rules=Rules(atomics="banned", host_waits=False, timing=False),
        )

    def contract(self) -> Contract:
        function, weights = f"fast_{self.op}", VECTORS[: 1 + self.centred]
        calls: dict[str, Callable[[int], dict[str, Any]]] = {
            "hidden states": lambda length: training.tracked(self.arguments((2, length, 320))),
            "with a residual": lambda length: training.tracked(self.fused((length, 3, 24))),
            "one long row": lambda _: training.tracked(self.arguments((1, 33000))),
        }
        usages = [Usage(name, function, self.eager, args, weights) for name, args in calls.items()]
        return Contract(usages, [Samples(f"nn.functional.{self.op}", function)])

    def timed(
        self, name: str, group: str, shape: tuple[int, ...], fused: bool = False, **options: Any
    ) -> list[Workload]:
        args = self.arguments(shape, "bfloat16")
        x, vectors = args["input"], nbytes(*(args.get(name) for name in VECTORS))
        forward = nbytes(x) * (4 if fused else 2) + vectors
        backward = nbytes(x) * (4 if fused else 3) + nbytes(args["weight"]) + vectors
        args["residual"], grad = (x, (x, x)) if fused else (None, x)
        label = f"{name}, {'×'.join(map(str, shape))}"
        return models.passes(label, group, args, grad, (forward, backward), **options)

    def bench(self, liger: Any) -> Bench:
        peers = torch_peers(self.eager)
        workloads = [
            each
            for model in models.MODELS
            for each in self.timed(model.name, model.group, (model.tokens, model.hidden))
        ]
        workloads += self.timed("With a residual", models.EXTREMES, (8192, 4096), fused=True)
        workloads += self.timed("Attention heads", models.EXTREMES, (2**18, 128))
        workloads += self.timed("Short rows", models.EXTREMES, (2**20, 8))
        # Liger refuses a row of more than 65,536 elements.
        workloads += self.timed("One long row", models.EXTREMES, (1, 2**25), peers=peers)
        small = self.arguments((4, 1024), "bfloat16")
        workloads.append(models.host_time(small, nbytes(small["input"], *small.values())))
        return Bench(workloads, [*peers, Peer("Liger Kernel", liger, needs="liger_kernel")])


def both(args: dict[str, Any], note: str = "", **options: Any) -> list[Case]:
    """Return the forward case for this call, and the backward one."""
    dy = replace(args["input"], fill=normal())
    return training.both_passes(args, (dy, dy) if args["residual"] else dy, note, **options)
