"""What a problem asks: its cases, its reference and its rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from triton_katas.spec.inputs import Tensor
from triton_katas.spec.tolerances import Expect

Expected = Expect | tuple[Expect, ...] | dict[str, Expect]
"""One output; several; or, by argument name, updated inputs or gradients."""

Use = Literal["required", "banned"]


@dataclass(frozen=True)
class Case:
    """One call of the launcher.

    Attributes:
        name: What a finding calls it, such as `M=37, N=70, K=45, float16`.
        args: The launcher's arguments by name, in its order. A `Tensor` is made real; the
            value of an argument named `device` is replaced by the device in use.
        raises: The call must raise an error whose message matches this regular expression.
        grad: The incoming gradient, or one an output. Makes this a backward case: the gradients
            of the arguments with `requires_grad` are compared with `Spec.gradients`.
        launches: Names of the kernels that this call must launch, which proves a path taken.
            A name given twice must be launched twice.
        gpu_only: Too large or too slow for the interpreter, or meaningless there.
        advisory: Goes beyond the problem's statement. Our solution must pass it; a learner's
            file that fails it gets a warning.
        slices: For cases too large to compare whole. Takes the arguments, with each tensor as
            a `Big`, and yields `(index, expected)` for parts of the outputs, the last included.
        call: Calls the launcher in another way, such as inside a CUDA graph. Takes the launcher
            and the real arguments by name, and returns the outputs.
        verify: Replaces the reference where there is no single right answer. Takes a function
            that calls the launcher (keywords override arguments; outputs come back as NumPy
            arrays), then the arguments as the reference does. Returns what is wrong, or `None`.
        sms: How many multiprocessors the interpreter's pretended GPU has in this case. A few make
            a persistent kernel loop on a small input. A real GPU has its own number, so
            `launches` is then checked only in the interpreter.
        launches_on: The architectures, such as `sm_90`, that have the path which `launches`
            proves, if not all do. On others the case checks only the values.
    """

    name: str
    args: Mapping[str, Any]
    raises: str | None = None
    grad: Tensor | tuple[Tensor, ...] | None = None
    launches: tuple[str, ...] = ()
    gpu_only: bool = False
    advisory: bool = False
    slices: Callable[..., Iterable[tuple[Any, Expected]]] | None = None
    call: Callable[..., Any] | None = None
    verify: Callable[..., str | None] | None = None
    sms: int | None = None
    launches_on: tuple[str, ...] = ()

    @property
    def tensors(self) -> list[Tensor]:
        """The arguments that are tensors."""
        return [value for value in self.args.values() if isinstance(value, Tensor)]

    @property
    def layouts(self) -> set[str]:
        """The layouts of its tensors, the incoming gradients included."""
        grads = self.grad if isinstance(self.grad, tuple) else (self.grad,)
        return {tensor.layout for tensor in (*self.tensors, *grads) if tensor}


@dataclass(frozen=True)
class Rules:
    """The problem's constraints, as far as they can be observed.

    Attributes:
        grid_rank: How many axes the main kernel's grid has.
        programs: Takes a case's arguments and returns how many programs that kernel must run.
        persistent: Whether it may run no more programs than the GPU has multiprocessors. The
            cases that set `sms` check this.
        dot: Whether `tl.dot` must or must not be used; `always` asks for it in every call.
        max_launches: How many launches one forward call may make; 1 for a fused kernel.
        strides: Whether a kernel with its own signature must take and use strides.
        torch_finishes: Whether torch may take the last step, such as a mean of per-row losses.
            Otherwise every output must be what a kernel stored, and a backward pass must launch.
        unchecked: The stated constraints that cannot be observed, which a pass lists.
        axes: Takes a case's arguments and returns the length of each axis of the main kernel's
            grid, summed over its launches, or `None` where any will do.
        parallel: Whether that kernel must run more than one program in some case.
        tiled: Whether each program must make one tile of `tl.dot`, in a loop.
        patches: Products with a long, thin output, in which consecutive programs must not keep
            to one row or column of tiles.
        uses: Functions that the file must call, such as `tl.arange`.
        descriptors: Whether matrices must be read and written through tensor descriptors.
        tf32: Whether `tl.dot` may round float32 to TF32.
        atomics: Whether they must or must not be used, or a function of a case's arguments that
            says so.
        loads: Whether the kernel may load from any tensor but its output.
        passes: How many elements a forward call may load for each one of its first input.
        uncopied: The inputs that a kernel must be given as they lie, when they are not
            contiguous. `grad` is the incoming gradient.
        uncopied_axes: An input with more axes may be copied, since they cannot always be merged.
        host_waits: Whether the host may wait for the GPU, as `.item()` does.
        timing: Whether the launcher may autotune or time its kernels.
        run_time: Arguments that must not force a new compilation, each with two values to try.
        backward_launches: How many launches one backward pass may make.
        stored_gradients: Whether every gradient must be what a kernel stored.
        too_large: Takes a backward case's arguments and returns the number of elements that no
            workspace may reach, or `None` where the sizes are too small to tell.
    """

    grid_rank: int | None = None
    programs: Callable[..., int] | None = None
    dot: Use | Literal["always"] | None = None
    max_launches: int | None = None
    strides: bool = False
    torch_finishes: bool = False
    persistent: bool = False
    unchecked: tuple[str, ...] = ()
    axes: Callable[..., tuple[int | None, ...]] | None = None
    parallel: bool = False
    tiled: bool = False
    patches: tuple[Case, ...] = ()
    uses: tuple[str, ...] = ()
    descriptors: bool = False
    tf32: bool = True
    atomics: Use | Callable[..., Use] | None = None
    loads: bool = True
    passes: int | None = None
    uncopied: tuple[str, ...] = ()
    uncopied_axes: int = 4
    host_waits: bool = True
    timing: bool = True
    run_time: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    backward_launches: int | None = None
    stored_gradients: bool = False
    too_large: Callable[..., int | None] | None = None


@dataclass(frozen=True)
class RulesWithProducts(Rules):
    """The rules of a problem that leaves its matrix products to torch.

    Attributes:
        operands: The inputs of those products, which no kernel need be given.
    """

    operands: tuple[str, ...] = ()


@dataclass(frozen=True)
class RulesWithWaits(Rules):
    """The rules of a problem whose programs wait for each other.

    The interpreter starts them from last to first, and each finds the one before it late. A wait
    that does not end is then an error, where otherwise it needs a GPU to judge.
    """


@dataclass(frozen=True)
class Bare:
    """How to judge a file that has only the kernel, with any signature, and `run()`.

    Attributes:
        inputs: The reference's tensor arguments, each with the names of its axes' sizes. A
            reference with no tensor arguments is given the sizes themselves.
        output: The names of the output's axes' sizes.
        sizes: Arguments for `run()`, smallest first.
    """

    inputs: Mapping[str, tuple[str, ...]]
    output: tuple[str, ...]
    sizes: Sequence[Mapping[str, int]]


@dataclass(frozen=True)
class Spec:
    """How a problem is judged.

    Attributes:
        reference: Takes a case's arguments by name, tensors as float64 or int64 arrays, and
            returns what the launcher should.
        tolerance: Why the reference allows the error it does, in Markdown, for the page.
        cases: Smallest first, since a finding names the first case that fails.
        trace: A small ragged call, for the page's picture.
        trace_constants: Values that replace the kernel's `tl.constexpr` block sizes in the
            picture, so that several programs fit in it.
        gradients: Takes the incoming gradient (a tuple for several outputs), then the arguments
            by name, and returns the gradients by argument name.
        mutates: Arguments that the launcher updates in place.
    """

    reference: Callable[..., Expected]
    tolerance: str
    cases: Sequence[Case]
    trace: Case
    trace_constants: Mapping[str, int] = field(default_factory=dict)
    rules: Rules = Rules()
    gradients: Callable[..., dict[str, Expect]] | None = None
    mutates: tuple[str, ...] = ()
    bare: Bare | None = None
