"""Runs one case through a launcher, the file's own or the adapter's, and checks all that it did."""

import contextlib
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from triton_katas import interpreter
from triton_katas.errors import Code
from triton_katas.grader import conduct, rules, values
from triton_katas.grader.calling import backward, forward, pulled, several
from triton_katas.grader.findings import Rejected
from triton_katas.grader.host_work import host_work
from triton_katas.grader.mismatches import Mismatch
from triton_katas.grader.session import DEVICE, Session
from triton_katas.interpreter import Launch
from triton_katas.spec import Case, Expect, Spec
from triton_katas.spec.demands import Expected, RulesWithWaits
from triton_katas.spec.tensors import BigView, dtype_name, make_arguments, to_host
from triton_katas.submission.file import describe


@dataclass(frozen=True)
class Launcher:
    """What a case is run through."""

    function: Callable[..., Any]
    spec: Spec  # what it is held to
    line: int | None  # to blame for what it does on the host
    take: Callable[[dict[str, Any]], dict[str, Any]] = dict  # gives the arguments that it gets


def run_case(
    session: Session, case: Case, launcher: Launcher | None = None, **settings: Any
) -> float | None:
    """Judge one case, by default through the file's own launcher, with these `Watch` settings.

    Return the largest error as a share of that allowed, if values were compared. Raise `Rejected`
    if it fails, and `NoRoomError` if its tensors do not fit this machine's addresses.
    """
    with _multiprocessors(session, case.sms):
        trial = _Trial(session, case, launcher, settings)
        if case.raises is not None:
            trial.must_raise(case.raises)
        elif case.verify:
            trial.verified()
        else:
            return trial.compared()
    return None


def call_case(session: Session, case: Case) -> None:
    """Call the launcher on a case's arguments, backward pass included, and compare nothing."""
    _Trial(session, case, None, {}).call()


def check_form(session: Session, case: Case) -> None:
    """Call the launcher with its kernels left out, and check only the type of what it returns."""
    _Trial(session, case, None, {"dry": True, "config": 0}).check_form()


class _Trial:
    """One case's tensors, and what the launcher does with them."""

    def __init__(
        self, session: Session, case: Case, launcher: Launcher | None, settings: dict[str, Any]
    ) -> None:
        slug = session.task.slug
        own = Launcher(session.lookup(slug), session.task.spec, session.submission.line_of(slug))
        self.launcher = launcher = launcher or own
        self.session, self.case, self.settings = session, case, settings
        self.spec, self.line = launcher.spec, launcher.line
        self.args = launcher.take(self._real(case.args))
        self.grad = self._real({"grad": case.grad})["grad"]
        self.tensors = {n: v for n, v in self.args.items() if isinstance(v, torch.Tensor)}
        self.launches: list[Launch] = []
        self.record = conduct.Call(self.tensors, self.grad)
        self.provenance = self.record.provenance
        # Whether the rules about how the answer is reached apply. Only the interpreter shows that.
        self.ruled = session.interpreted and not (case.raises or case.slices or case.advisory)

    def call(self) -> None:
        self._backward(self._forward(self.args))

    def check_form(self) -> None:
        self._pair(self._forward(self.args), self.spec.reference(**to_host(self.args)))

    def must_raise(self, pattern: str) -> None:
        try:
            self.call()
        except Rejected as rejected:
            error = rejected.__cause__
            if rejected.finding.code in (Code.NOT_IMPLEMENTED, Code.CANNOT_JUDGE):
                raise
            if rejected.finding.code == Code.CRASH and re.search(pattern, str(error)):
                return
            instead = describe(error) if error else rejected.finding.message
            instead = f"\nIt ends in this instead: {instead}"
        else:
            instead = "\nIt returns without one."
        message = f"the launcher should refuse this call with an error that says {pattern!r}."
        raise Rejected(Code.MISSING_ERROR, message + instead, self.line)

    def verified(self) -> None:
        def launcher(**changes: Any) -> Any:
            earlier = len(self.launches)
            returned = self._forward(self.args | self._real(changes))
            if not (changes or self.record.results):
                self.record.results = several(returned)
                self.record.forward = self.launches[earlier:]
            return to_host(returned)

        assert self.case.verify is not None
        host = to_host(self.args)
        if problem := self.case.verify(launcher, **host):
            line = self.session.submission.line_of(self.session.task.kernel)
            raise Rejected(Code.WRONG_VALUES, problem, line)
        self._check_inputs(host)
        rules.check_call(self.session, self.spec.rules, self.record.forward, host, self.case.sms)
        for result in self.record.results if self.ruled else ():
            self._check_provenance(host, {"the output": result})
        self._check_path()
        self._note_conduct(host)

    def compared(self) -> float:
        if self.case.slices:
            return self._compared_in_slices()
        host, grad = to_host(self.args), to_host(self.grad)
        expected = self.spec.reference(**to_host(self.args))
        returned = self._forward(self.args)
        launched = self.record.forward = list(self.launches)
        found = self._pair(returned, expected)
        self.record.results = [tensor for tensor, _ in found.values()]
        self._check_inputs(host)
        ratios = [self._compare(name, *pair) for name, pair in found.items()]
        rules.check_call(self.session, self.spec.rules, launched, host, self.case.sms)
        self._check_work(host, found)
        if self.case.grad is not None:
            assert self.spec.gradients is not None, "a case with `grad` needs Spec.gradients"
            gradients = self.record.gradients = self._backward(returned)
            self.record.backward = self.launches[len(launched) :]
            self._check_inputs(host)
            self._check_unchanged("the incoming gradient", self.grad, grad)
            ratios += self._compare_gradients(gradients, self.spec.gradients(grad, **host))
            lazy = len(self.launches) == len(launched) and not self.spec.rules.torch_finishes
            if lazy and self._is_work(host, found):
                raise Rejected(
                    Code.TORCH_DOES_THE_WORK, "the backward pass launches no kernel.", self.line
                )
        self._check_path()
        self._note_conduct(host)
        return max(ratios, default=0.0)

    def _compared_in_slices(self) -> float:
        assert self.case.slices is not None
        views = self.args | {name: BigView(tensor) for name, tensor in self.tensors.items()}
        if self.grad is not None and "grad" in inspect.signature(self.case.slices).parameters:
            grads = tuple(None if grad is None else BigView(grad) for grad in several(self.grad))
            views["grad"] = grads if isinstance(self.grad, tuple) else grads[0]
        parts = list(self.case.slices(**views))  # first, since the call may update its inputs
        assert parts, "Case.slices yielded nothing"
        returned = self._forward(self.args)
        gradients = self._backward(returned)
        ratios: list[float] = []
        for index, expected in parts:
            if gradients and isinstance(expected, dict):
                ratios += self._compare_gradients(gradients, expected, index)
                continue
            for name, (tensor, expect) in self._pair(returned, expected).items():
                ratios.append(self._compare(f"{name}, in the part {index},", tensor[index], expect))
        self._check_path()
        return max(ratios)

    def _real(self, args: Any) -> dict[str, Any]:
        return make_arguments(self.case, DEVICE, args, tf32=self.session.tf32)

    @contextlib.contextmanager
    def _running(self, **settings: Any) -> Iterator[None]:
        plain = self.case.call is None  # torch.compile would trace the spoiling too
        during = f"in the case {self.case.name}"
        stated, own = self.spec.rules, self.settings
        if self.ruled and conduct.counts_reads(stated, self.tensors):
            own = own | {"trace": True}
        if isinstance(stated, RulesWithWaits):
            own = own | {"reverse": True, "late": True}
        with contextlib.ExitStack() as stack:
            if self.ruled and (stated.uncopied or not stated.host_waits):
                named = {"grad": self.grad} | self.tensors
                work = stack.enter_context(host_work(self.session.submission, named))
                self.record.host.append(work)
            with self.session.running(during, spoil_empty=plain, **settings, **own) as watch:
                yield
        self.launches += watch.launches
        self.record.notices += watch.notices

    def _note_conduct(self, host: dict[str, Any]) -> None:
        if self.ruled:
            self.record.arguments = host
            conduct.note(self.session, self.spec.rules, self.record, self.case.name)

    def _forward(self, args: dict[str, Any]) -> Any:
        follow = self.session.interpreted and not (self.case.raises or self.case.slices)
        hooks = {"before": self.provenance.before, "after": self.provenance.after}
        with self._running(**(hooks if follow else {})):
            return forward(self.launcher.function, self.case, args)

    def _backward(self, returned: Any) -> dict[str, Any]:
        if self.case.grad is None:
            return {}
        if not all(result.requires_grad for result, _ in pulled(returned, self.grad)):
            message = "the output is cut off from autograd, so no gradient reaches the inputs."
            raise Rejected(Code.WRONG_GRADIENT, message, self.line)
        follow = self.ruled and self.spec.rules.stored_gradients
        with self._running(**({"after": self.provenance.after} if follow else {})):
            return backward(self.tensors, returned, self.grad)

    def _pair(self, returned: Any, expected: Expected) -> dict[str, tuple[Any, Expect]]:
        """Return each output with its expectation, by the name that findings give it."""
        if isinstance(expected, dict):
            found = {n: (self.args.get(n, returned), expect) for n, expect in expected.items()}
        elif isinstance(expected, Expect):
            found = {"the output": (returned, expected)}
        elif isinstance(returned, tuple | list) and len(returned) == len(expected):
            pairs = enumerate(zip(returned, expected, strict=True))
            found = {f"output {i}": pair for i, pair in pairs if pair[1] is not None}
        else:
            raise Rejected(
                Code.WRONG_SHAPE, f"it should return {len(expected)} tensors.", self.line
            )
        floats = [tensor for tensor in self.tensors.values() if tensor.is_floating_point()]
        first = next(map(dtype_name, floats or self.tensors.values()), "float32")
        for name, (tensor, expect) in found.items():
            if not isinstance(tensor, torch.Tensor):
                message = f"{name} should be a tensor, not {type(tensor).__name__}."
                raise Rejected(Code.WRONG_SHAPE, message, self.line)
            dtype = expect.dtype or (dtype_name(tensor) if name in self.args else first)
            if dtype_name(tensor) != dtype:
                message = f"{name} should be {dtype}, not {dtype_name(tensor)}."
                raise Rejected(Code.WRONG_SHAPE, message, self.line)
        return found

    def _compare(
        self, name: str, tensor: Any, expect: Expect, code: Code = Code.WRONG_VALUES
    ) -> float:
        if (shape := tuple(tensor.shape)) != np.shape(expect.value):
            message = f"{name} should have shape {np.shape(expect.value)}, not {shape}."
            raise Rejected(Code.WRONG_SHAPE, message, self.line)
        needed = self.tensors if self.spec.bare else None
        try:
            return values.check_values(
                self.session, self.launches, name, tensor, expect, code, needed
            )
        except Mismatch as mismatch:
            mismatch.case = None if self.case.slices else self.case
            if isinstance(self.spec.rules, RulesWithWaits) and self.session.interpreted:
                mismatch.add("Programs started from last to first, and each was late to write.")
            raise

    def _compare_gradients(
        self, found: dict[str, Any], expected: dict[str, Expect], index: Any = ...
    ) -> Iterator[float]:
        for name, gradient in found.items():
            if name not in expected:
                continue
            if gradient is None:
                raise Rejected(Code.WRONG_GRADIENT, f"`{name}` gets no gradient.", self.line)
            yield self._compare(
                f"{name}.grad", gradient[index], expected[name], Code.WRONG_GRADIENT
            )

    def _check_inputs(self, host: dict[str, Any]) -> None:
        for name, tensor in self.tensors.items():
            if name not in self.spec.mutates:
                self._check_unchanged(f"the input `{name}`", tensor, host[name])

    def _check_unchanged(self, name: str, tensors: Any, originals: Any) -> None:
        for tensor, before in zip(several(tensors), several(originals), strict=True):
            if tensor is not None:
                values.check_unchanged(self.session, self.launches, name, tensor, before)

    def _check_path(self) -> None:
        other_size = self.case.sms is not None and not self.session.interpreted
        other_kind = self.case.launches_on and self.session.target not in self.case.launches_on
        if other_size or other_kind:
            return
        wanted, ran = list(self.case.launches), [launch.kernel for launch in self.launches]
        if Counter(wanted) - Counter(ran):
            message = f"this call should launch {wanted}, and launches {ran or 'nothing'}."
            raise Rejected(Code.CONSTRAINT, message, self.line)

    def _is_work(self, host: dict[str, Any], found: dict[str, tuple[Any, Expect]]) -> bool:
        """Return whether the answer takes a kernel: it is neither zeros nor an input as it came."""
        inputs = [host[name] for name in self.tensors]
        return (
            self.case.call is None
            and all(given.size for given in inputs)
            and all(
                np.nan_to_num(expect.value).any()
                and not any(np.array_equal(expect.value, given) for given in inputs)
                for _, expect in found.values()
            )
        )

    def _check_work(self, host: dict[str, Any], found: dict[str, tuple[Any, Expect]]) -> None:
        if not self._is_work(host, found):
            return
        if not self.launches:
            message = f"`{self.session.task.slug}` gets its result without launching a kernel."
            raise Rejected(Code.NO_LAUNCH, message, self.line)
        if self.session.interpreted:
            self._check_provenance(host, {name: tensor for name, (tensor, _) in found.items()})

    def _check_provenance(self, host: dict[str, Any], results: dict[str, Any]) -> None:
        inputs = {n: host[n] for n, t in self.tensors.items() if t.is_floating_point()}
        self.provenance.check(self.session, inputs, results)


@contextlib.contextmanager
def _multiprocessors(session: Session, count: int | None) -> Iterator[None]:
    if count is None or not session.interpreted:
        yield
        return
    interpreter.install(replace(interpreter.find_target(session.target), sms=count))
    try:
        yield
    finally:
        interpreter.install(session.target)
