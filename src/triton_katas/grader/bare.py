"""Judges a file that has only a kernel, with any signature, and `run()`.

`run()` is called at sizes that tell the tensors apart, its launches are recorded, and they are
played again on the grader's own data.
"""

import ast
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from triton_katas.grader import outputs, roles, rules, runs, strides
from triton_katas.grader.diagnose import Probe
from triton_katas.grader.findings import CANNOT_JUDGE, Rejected
from triton_katas.grader.provenance import CODE
from triton_katas.grader.recording import Recording
from triton_katas.grader.roles import OUTPUT, Casting
from triton_katas.grader.runs import Sizes
from triton_katas.grader.session import Session
from triton_katas.grader.sizes import check_shapes_follow, check_taken
from triton_katas.grader.source import called
from triton_katas.grader.tensors import dtype_name, to_numpy

FALSE_ELSEWHERE = "run-false-elsewhere"


def tests(session: Session) -> Iterator[tuple[str, Probe]]:
    """Yield each test's name and probe, smallest first."""
    sizes = all_sizes(session)
    for size in sizes:
        yield runs.spell(size), partial(at_size, sizes=size)
    longest = max(sizes, key=lambda size: list(size.values())[-1])
    distinct = _distinct(sizes)
    for size in (distinct, longest):
        yield f"{runs.spell(size)}, on random numbers", partial(_precision, sizes=size)
    if session.task.spec.rules.strides and session.interpreted and not _has_descriptors(session):
        yield f"{runs.spell(distinct)}, on a strided view", partial(_strided, sizes=distinct)


def telling_sizes(session: Session) -> Sizes | None:
    """Return small ragged sizes at which `run()` returns `True`, if the problem has such sizes."""
    if session.task.spec.bare is None:
        return None
    sizes = _distinct(all_sizes(session), smallest=8)
    return sizes if runs.takes(session, sizes) and runs.call_run(session, sizes).true else None


def all_sizes(session: Session) -> list[Sizes]:
    """Return the sizes at which `run()` is called."""
    assert session.task.spec.bare is not None
    sizes = list(session.task.spec.bare.sizes)
    if not _has_descriptors(session):
        return sizes
    # A descriptor needs rows that start on multiples of 16 bytes. These still end within a tile.
    return [{name: n * 8 if n < 8 else n + -n % 8 for name, n in size.items()} for size in sizes]


def _distinct(sizes: list[Sizes], smallest: int = 2) -> Sizes:
    differing = (size for size in sizes if len(set(size.values())) == len(size))
    return next((size for size in differing if min(size.values()) >= smallest), sizes[-1])


def _has_descriptors(session: Session) -> bool:
    used = {called(node) for node in ast.walk(session.submission.tree)}
    return bool(used & {"TensorDescriptor", "make_tensor_descriptor"})


def at_size(session: Session, sizes: Sizes, **settings: Any) -> None:
    """Judge the kernel at these sizes. `settings` go to `interpreter.watch`."""
    recording = _record(session, sizes, **settings)
    casting = _passing_casting(recording)
    _check_output_tensor(recording, casting)
    feeding = roles.feeding(recording.launches, casting[OUTPUT])
    rules.check_call(session, feeding, recording.arguments(casting))
    recording.rewind()
    own = recording.arguments(casting)
    inputs = [values for values in own.values() if isinstance(values, np.ndarray)]
    recording.provenance.check_not_given(session, recording.expected(casting).value, inputs)
    stopped = recording.ran.stopped
    if stopped and not isinstance(stopped.__cause__, AssertionError):
        raise stopped
    if not recording.ran.true:
        message = f"the kernel is right at {runs.spell(sizes)}, but run() does not say so there."
        session.warn(FALSE_ELSEWHERE, message, session.submission.last_line_of("run"))


def _record(session: Session, sizes: Sizes, **settings: Any) -> Recording:
    line = session.submission.line_of("run")
    check_taken(session, sizes)
    recording = Recording(session, sizes, **settings)
    stopped = recording.ran.stopped
    if stopped and (stopped.finding.code != "crash" or not recording.launches):
        raise stopped
    if not any(launch.kernel == session.task.kernel for launch in recording.launches):
        raise Rejected("no-launch", f"run() never launches `{session.task.kernel}`.", line)
    return recording


def _passing_casting(recording: Recording) -> Casting:
    """Return a reading of the arguments under which the kernel is right."""
    castings = roles.castings(recording.launches, recording.shapes)
    misfit = not castings or any(part.fit == 0 for part in castings[0].values())
    if misfit and len(recording.launches[0].tensors) >= len(recording.shapes):
        check_shapes_follow(recording.session, recording.sizes)
    if not castings:
        raise recording.ran.stopped or _unreadable(recording)
    failures = []
    for casting in castings:
        recording.fill(casting)
        try:
            recording.replay(casting)
        except Rejected as rejected:
            failures.append(rejected)
        else:
            return casting
    if failures[0].finding.code in ("wrong-values", "unwritten-output"):
        _check_torch_finishes(recording, castings[0], failures[0])
    raise failures[0]


def _unreadable(recording: Recording) -> Rejected:
    session, launch = recording.session, recording.launches[0]
    line = session.own(launch.call_file, launch.call_line)
    given = {region.name: region.shape for region in launch.tensors.values()}
    wanted = ", ".join(f"{role} {shape}" for role, shape in recording.shapes.items())
    got = ", ".join(f"{name} {shape}" for name, shape in given.items()) or "no tensor"
    detail = f"At {runs.spell(recording.sizes)} it should get {wanted}, and it gets {got}."
    if len({region.address for region in launch.tensors.values()}) < len(recording.shapes):
        message = "the kernel is not given every tensor of the problem, so it cannot do the work."
        return Rejected(CODE, f"{message}\n{detail}", line)
    if not recording.ran.true:
        return Rejected(
            "wrong-shape", f"the kernel's tensors have the wrong shapes.\n{detail}", line
        )
    advice = f"Begin from `katas start {session.task.slug}`, which is judged by its launcher."
    return Rejected(CANNOT_JUDGE, f"cannot tell which tensor is which.\n{detail}\n{advice}", line)


def _check_torch_finishes(recording: Recording, casting: Casting, failure: Rejected) -> None:
    """Blame torch if `run()` compares two right answers, though the kernel's is far off."""
    recording.rewind()
    right = recording.expected(casting).value
    recording.rewind(to_end=True)

    def near(values: Any) -> bool:
        tolerance = 0.02 * np.abs(right).max()
        return values.shape == right.shape and bool((np.abs(values - right) <= tolerance).all())

    for check in recording.ran.checks if recording.ran.true else ():
        if near(check.left) and near(check.right) and not near(to_numpy(casting[OUTPUT].view)):
            message = "run() gets the right answer only because torch does some of the work."
            own = f"What the kernel itself stores is wrong: {failure.finding.message}"
            launch = recording.launches[-1]
            line = recording.session.own(launch.call_file, launch.call_line)
            raise Rejected(CODE, f"{message}\n{own}", line)


def _check_output_tensor(recording: Recording, casting: Casting) -> None:
    session, out = recording.session, casting[OUTPUT]
    if recording.expected(casting).dtype and not out.view.is_floating_point():
        message = f"the output should hold floats, not {dtype_name(out.view)}."
        raise Rejected("wrong-shape", message, session.submission.line_of("run"))
    if out.fit == 0 and session.interpreted:
        lines = outputs.store_lines(recording.launches, out.whole.tensor)
        if np.count_nonzero(lines) > out.view.numel():
            message = (
                f"the kernel stores past the output's shape {tuple(out.view.shape)}, into spare "
                "room that run() gave it.\nThe problem asks for a mask on the tail block."
            )
            raise Rejected("constraint", message, int(lines.max()))


def _precision(session: Session, sizes: Sizes, **settings: Any) -> None:
    """Replay on random numbers, which a narrow accumulator cannot add up closely enough."""
    recording = _record(session, sizes, **settings)
    casting = _passing_casting(recording)
    dtypes = {dtype_name(part.view) for part in casting.values()}
    tiled = session.task.spec.rules.dot == "required"
    if not (dtypes == {"float32"} or (tiled and dtypes <= {"float32", "float16", "bfloat16"})):
        return
    recording.fill(casting, whole_numbers=False)
    for role, part in casting.items():  # adding a bias in 16 bits is a fair second rounding
        if role != OUTPUT and dtypes != {"float32"} and len(recording.shapes[role]) == 1:
            part.view.zero_()
    recording.replay(casting)


def _strided(session: Session, sizes: Sizes, **settings: Any) -> None:
    recording = _record(session, sizes, **settings)
    strides.check(recording, _passing_casting(recording))
