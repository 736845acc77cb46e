"""Makes many calls side by side. The threads only wait: child processes do the work."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from triton_katas.runner.devices import cores

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")
_MOST_WORKERS = 16  # each child holds its own torch, and on a GPU its own CUDA context
_PROGRESS_SECONDS = 3
_log = logging.getLogger("mkdocs.plugins.katas")


def together(
    what: str, jobs: Mapping[_Key, Callable[[], _Result]], most: int = _MOST_WORKERS
) -> Iterator[tuple[_Key, _Result]]:
    """Yield each job's result as it comes, log progress if it is slow, and stop at a failure."""
    reported = time.monotonic()
    # Its threads are daemons. An executor's would make Ctrl-C wait for the children.
    with ThreadPool(min(cores(), most)) as pool:
        results = pool.imap_unordered(lambda key: (key, jobs[key]()), jobs)
        for done, result in enumerate(results, start=1):
            yield result
            if done == len(jobs) or time.monotonic() - reported > _PROGRESS_SECONDS:
                _log.info("%d of %d %s", done, len(jobs), what)
                reported = time.monotonic()
