"""Tells a bare file from one with a launcher, and lists the tests of a bare one."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from triton_katas.errors import Code
from triton_katas.grader import runs, values
from triton_katas.grader.adapter import roles, strides
from triton_katas.grader.adapter.replay import Recording
from triton_katas.grader.adapter.roles import OUTPUT, Casting
from triton_katas.grader.cases import check_form
from triton_katas.grader.findings import Rejected
from triton_katas.grader.runs import Sizes
from triton_katas.grader.session import Probe, Session
from triton_katas.grader.sizes import check_shapes_follow, check_taken
from triton_katas.plumbing.advice import Advice
from triton_katas.spec import FLOATS, Expect, normal
from triton_katas.spec.tensors import dtype_name, to_numpy
from triton_katas.submission.file import signature, takes

_MISREAD = (Code.WRONG_VALUES, Code.UNWRITTEN_OUTPUT, Code.INPUT_CHANGED)
_DESCRIPTORS = re.compile(r"^[^#\n]*(TensorDescriptor[.(]|make_tensor_descriptor\()", re.MULTILINE)


def is_bare(session: Session) -> bool:
    """Return whether a loaded file lacks the launcher, in a problem that allows that.

    A function with the launcher's name is only a helper of `run()` if it takes other arguments,
    or refuses some of the problem's dtypes or views, or answers in a dtype of its own.
    """
    task, function = session.task, session.lookup(session.task.slug)
    if task.spec.bare is None or not takes(function, task.spec.trace.args):
        return task.spec.bare is not None
    alike = [*signature(function).parameters] == [*task.spec.trace.args]
    for case in (case for case in task.spec.cases if not (case.advisory or case.gpu_only)):
        try:
            check_form(replace(session), case)
        except Rejected as rejected:
            code, line = rejected.finding.code, rejected.finding.line
            refused = code == Code.CRASH and (session.submission.refusal_at(line) or not alike)
            if not (refused or code == Code.WRONG_SHAPE):
                return False  # the judge will meet it again
            if alike:
                message = f"`{task.slug}` does not serve the case {case.name}, so only the kernel "
                session.warn(Code.SKIPPED, f"{message}was judged, as run() launches it.", line)
            return True
    return False


def tests(session: Session) -> Iterator[tuple[str, Probe, Sizes]]:
    """Yield each test's name, probe and sizes, smallest first."""
    sizes = all_sizes(session)
    for size in sizes:
        yield runs.spell(size), partial(at_size, sizes=size), size
    longest = max(sizes, key=lambda size: list(size.values())[-1])
    distinct = _distinct(sizes)
    for size in (distinct, longest):
        yield f"{runs.spell(size)}, on random numbers", partial(_precision, sizes=size), size
    if session.task.spec.rules.strides and session.interpreted and not _has_descriptors(session):
        name = f"{runs.spell(distinct)}, on a strided view"
        yield name, partial(_strided, sizes=distinct), distinct


def telling_sizes(session: Session) -> Sizes | None:
    """Return small ragged sizes at which `run()` returns `True`, if the problem has such sizes."""
    if session.task.spec.bare is None:
        return None
    sizes = _distinct(all_sizes(session), smallest=8)
    return (
        sizes
        if takes(session.lookup("run"), sizes) and runs.call_run(session, sizes).answer
        else None
    )


def all_sizes(session: Session) -> list[Sizes]:
    assert session.task.spec.bare is not None
    return [fitted(session, sizes) for sizes in session.task.spec.bare.sizes]


def fitted(session: Session, sizes: Sizes) -> Sizes:
    """Return these sizes, or the nearest that the file's way of addressing allows."""
    if not _has_descriptors(session):
        return sizes
    # A descriptor needs rows that start on multiples of 16 bytes. These still end within a tile.
    return {name: n * 8 if n < 8 else n + -n % 8 for name, n in sizes.items()}


def _distinct(sizes: list[Sizes], smallest: int = 2) -> Sizes:
    differing = (size for size in sizes if len(set(size.values())) == len(size))
    return next((size for size in differing if min(size.values()) >= smallest), sizes[-1])


def _has_descriptors(session: Session) -> bool:
    return bool(_DESCRIPTORS.search(session.submission.whole_text()))


def at_size(session: Session, sizes: Sizes, **settings: Any) -> None:
    """Judge the kernel, and then `run()`, at these sizes. `settings` go to `interpreter.watch`."""
    recording, casting = _passing(session, sizes, **settings)
    _check_spare_room(recording, casting[OUTPUT])
    recording.ran.check_finished()
    if not recording.ran.answer:
        message = f"the kernel is right at {runs.spell(sizes)}, but run() does not say so there."
        session.warn(Code.RUN_FALSE_ELSEWHERE, message, session.submission.last_line_of("run"))


def _passing(session: Session, sizes: Sizes, **settings: Any) -> tuple[Recording, Casting]:
    """Record `run()`, and return a reading of its tensors under which the kernel is right."""
    check_taken(session, sizes)
    recording = Recording(session, sizes, **settings)
    launches, stopped = recording.launches, recording.ran.stopped
    if stopped and (stopped.finding.code != Code.CRASH or not launches):
        raise stopped
    if not any(launch.kernel == session.task.kernel for launch in launches):
        message = f"run() never launches `{session.task.kernel}`."
        raise Rejected(Code.NO_LAUNCH, message, session.submission.line_of("run"))
    castings = roles.castings(launches, recording.shapes)
    misfit = not castings or any(part.fit == 0 for part in castings[0].values())
    if misfit and len(launches[0].tensors) >= len(recording.shapes):
        check_shapes_follow(session, sizes)
    if not castings:
        raise stopped or _unreadable(recording)
    failures = []
    for casting in castings:
        try:
            recording.judge(casting)
            return recording, casting
        except Rejected as rejected:
            if rejected.finding.code not in _MISREAD:
                raise
            failures.append(rejected)
    if failures[0].finding.code != Code.INPUT_CHANGED:
        _check_torch_finishes(recording, castings[0], failures[0])
    raise failures[0]


def _unreadable(recording: Recording) -> Rejected:
    session, launch = recording.session, recording.launches[0]
    line = session.launch_line(launch)
    given = {region.name: region.shape for region in launch.tensors.values()}
    wanted = ", ".join(f"{role} {shape}" for role, shape in recording.shapes.items())
    got = ", ".join(f"{name} {shape}" for name, shape in given.items()) or "no tensor"
    detail = f"At {runs.spell(recording.sizes)} it should get {wanted}, and it gets {got}."
    if len({region.address for region in launch.tensors.values()}) < len(recording.shapes):
        message = "the kernel is not given every tensor of the problem, so it cannot do the work."
        return Rejected(Code.TORCH_DOES_THE_WORK, f"{message}\n{detail}", line)
    if not recording.ran.answer:
        return Rejected(
            Code.WRONG_SHAPE, f"the kernel's tensors have the wrong shapes.\n{detail}", line
        )
    advice = Advice.FROM_THE_STARTER.words(slug=session.task.slug)
    return Rejected(
        Code.CANNOT_JUDGE, f"cannot tell which tensor is which.\n{detail}\n{advice}", line
    )


def _check_torch_finishes(recording: Recording, casting: Casting, failure: Rejected) -> None:
    """Blame torch if `run()` compares two right answers, though the kernel's is far off."""
    recording.rewind()
    inputs = {role: to_numpy(part.view) for role, part in casting.items() if role != OUTPUT}
    expect = recording.session.task.spec.reference(**inputs or recording.sizes)
    assert isinstance(expect, Expect)
    right = expect.value
    recording.rewind(to_end=True)

    def near(found: Any) -> bool:
        tolerance = 0.02 * np.abs(right).max()
        return found.shape == right.shape and bool((np.abs(found - right) <= tolerance).all())

    for check in recording.ran.checks if recording.ran.answer else ():
        if near(check.left) and near(check.right) and not near(to_numpy(casting[OUTPUT].view)):
            message = "run() gets the right answer only because torch does some of the work."
            own = f"What the kernel itself stores is wrong: {failure.finding.message}"
            launch = recording.launches[-1]
            line = recording.session.launch_line(launch)
            raise Rejected(Code.TORCH_DOES_THE_WORK, f"{message}\n{own}", line)


def _check_spare_room(recording: Recording, out: roles.Part) -> None:
    if out.fit == 0 and recording.session.interpreted:
        lines = values.store_lines(recording.launches, out.whole.tensor)
        if np.count_nonzero(lines) > out.view.numel():
            message = (
                f"the kernel stores past the output's shape {tuple(out.view.shape)}, into spare "
                "room that run() gave it.\nThe problem asks for a mask on the tail block."
            )
            raise Rejected(Code.CONSTRAINT, message, int(lines.max()))


def _precision(session: Session, sizes: Sizes, **settings: Any) -> None:
    """Judge on random numbers, which a narrow accumulator cannot add up closely enough."""
    recording, casting = _passing(session, sizes, **settings)
    dtypes = {dtype_name(part.view) for part in casting.values()}
    wide = dtypes == {"float32"}
    if wide or (session.task.spec.rules.dot == "required" and dtypes <= set(FLOATS)):
        # No bias in 16 bits, since adding one there is a fair second rounding.
        scales = {role: float(wide or len(shape) > 1) for role, shape in recording.shapes.items()}
        recording.judge(casting, {role: normal(scale) for role, scale in scales.items()})


def _strided(session: Session, sizes: Sizes, **settings: Any) -> None:
    strides.check(*_passing(session, sizes, **settings))
