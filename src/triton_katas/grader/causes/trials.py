"""Runs the tests on edited copies of the file, in search of one that passes."""

import contextlib
import math
import signal
import sys
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

from triton_katas.grader.causes.copies import Copies, loaded
from triton_katas.grader.causes.sites import Edit
from triton_katas.grader.findings import OutOfTime, Rejected
from triton_katas.grader.mismatches import Mismatch
from triton_katas.grader.session import Probe, Session
from triton_katas.interpreter import Launch
from triton_katas.spec.tensors import NoRoomError

# All are of processor time, so that a busy machine gives the same answer.
CONFIRM_SECONDS = 1.0
_TRIAL_SECONDS = 3.0  # an edit may make a loop endless
_IMPORT_SECONDS = 0.3  # more, each time that the limit meets an import
_SLOWER = 4  # times the test's own time, where the file ran it to its end


class TooSlow(OutOfTime):
    """One experiment has had its time. The search goes on."""


def passes(session: Session, probe: Probe) -> bool:
    try:
        probe(session)
    except Rejected:
        return False
    except NoRoomError:
        pass
    return True


def narrowed(session: Session, probe: Probe, mismatch: Mismatch) -> Probe:
    """Return the test, with a first try of only the program that wrote the first wrong element.

    Most edits leave that element wrong, and are refuted in a fraction of the time.
    """
    index = mismatch.index
    if (writer := mismatch.writer(index)) is None:
        return probe
    launch, number = writer
    if math.prod(launch.grid) < 3 or any(region.atomics for region in launch.tensors.values()):
        return probe

    def order(other: Launch) -> Iterable[int]:
        same = (other.kernel, other.grid) == (launch.kernel, launch.grid)
        return [number] if same else range(1, math.prod(other.grid) + 1)

    def alone(trial: Session) -> Mismatch | None:
        try:
            probe(trial, order=order)
        except Mismatch as again:
            alike = again.has_the_output_of(mismatch)
            return again if alike and again.result.wrong[index] and again.writer(index) else None
        return None

    def first_alone(trial: Session, **settings: Any) -> None:
        if not settings and (still := alone(trial)):
            raise still
        probe(trial, **settings)

    with contextlib.suppress(Rejected):
        same = alone(session)
        if same and str(same.result.got[index]) == str(mismatch.result.got[index]):
            return first_alone
    return probe  # since that program needs the others


@dataclass
class _Sieve:
    """A test, and how cheaply it has refuted edits so far."""

    probe: Probe
    seconds: float = 0.0
    refuted: int = 0

    @property
    def price(self) -> float:
        return self.seconds / (self.refuted + 0.5)


class Trials:
    """Tells the edits with which the `failing` test passes, and the others too.

    Most wrong edits also break a test that was `passing`, which may be much quicker to run.
    `usual` is how long the failing one takes, if the file ran it to its end.
    """

    def __init__(
        self,
        session: Session,
        failing: Probe,
        passing: Sequence[Probe],
        later: Sequence[Probe],
        usual: float = math.inf,
    ) -> None:
        self._session, self._copies = session, Copies(session)
        self._failing, self._rest = failing, [*later, *passing[2:]]
        self._sieves = [_Sieve(probe) for probe in (failing, *passing[:2])]
        self._patience = min(_TRIAL_SECONDS, _SLOWER * usual + 0.2)
        self._tried = {self._session.submission.source}

    def mends(self, edit: Edit, end: float) -> bool:
        """Try an edit that has not been tried. At the processor time `end`, give up."""
        if (source := edit.apply(self._session.submission.source)) in self._tried:
            return False
        self._tried.add(source)
        if not self._promises(edit, end):
            return False
        with contextlib.suppress(TooSlow, Rejected, Exception):
            with limited(min(_TRIAL_SECONDS, end - time.process_time())):
                self._failing(trial := self._copies.whole(edit))
            return self._confirmed(trial, end)
        return False

    def _promises(self, edit: Edit, end: float) -> bool:
        """Return whether an edit gets past the quick tests, which refute most."""
        self._sieves.sort(key=lambda sieve: sieve.price)
        # An edit may make the file do anything.
        with contextlib.suppress(TooSlow, Rejected, Exception), self._copies.quick(edit) as trial:
            return all(self._sifted(trial, sieve, end) for sieve in self._sieves)
        return False

    def hides(self, edit: Edit, end: float) -> bool:
        """Return whether a repair changes a block's size, which may only avoid the faulty path."""
        with contextlib.suppress(TooSlow, Rejected), limited(end - time.process_time()):
            before = self._constants(loaded(self._session, self._session.submission.source))
            after = self._constants(self._copies.whole(edit))
            return any(after[name] != before[name] for name in after.keys() & before.keys())
        return False

    def _constants(self, session: Session) -> dict[tuple[str, str], int]:
        found: dict[tuple[str, str], int] = {}

        def order(launch: Launch) -> Iterable[int]:
            given = {(launch.kernel, name): launch.arguments[name] for name in launch.constexprs}
            found.update({name: size for name, size in given.items() if type(size) is int})
            return ()

        passes(session, partial(self._failing, order=order))
        return found

    def _sifted(self, trial: Session, sieve: _Sieve, end: float) -> bool:
        began = time.process_time()
        with limited(min(self._patience, end - began)):
            passed = passes(trial, sieve.probe)
        sieve.seconds += time.process_time() - began
        sieve.refuted += not passed
        return passed

    def _confirmed(self, trial: Session, end: float) -> bool:
        """Return whether as many pass as there is time for. One that fails moves to the front."""
        seconds = min(CONFIRM_SECONDS, end - time.process_time())
        with contextlib.suppress(TooSlow), limited(seconds) as deadline:
            for count, probe in enumerate(self._rest):
                if time.process_time() > deadline:
                    break
                if not passes(trial, probe):
                    self._rest.insert(0, self._rest.pop(count))
                    return False
        return True


@contextlib.contextmanager
def limited(seconds: float) -> Iterator[float]:
    """Raise `TooSlow` in this block after so much processor time. Give the time of its end."""

    def ring(number: int, frame: FrameType | None) -> None:
        if any("importlib" in outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)):
            signal.setitimer(signal.ITIMER_PROF, _IMPORT_SECONDS)  # half a module is of no use
        else:
            raise TooSlow("", None)

    if sys.platform == "emscripten":  # it has no timer, and the page's own ends the whole search
        yield time.process_time() + seconds
        return
    signal.signal(signal.SIGPROF, ring)
    signal.setitimer(signal.ITIMER_PROF, max(seconds, 0.001))
    try:
        yield time.process_time() + seconds
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
