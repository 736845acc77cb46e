"""Serves one call from the page: any function of this package that takes a `Page` first."""

import functools
import json
import pkgutil
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from triton_katas import interpreter
from triton_katas.browser.isolation import isolated
from triton_katas.errors import KatasError
from triton_katas.grader.findings import Finding, OutOfTime, our_fault, unjudged
from triton_katas.grader.verdict import Verdict
from triton_katas.plumbing.terminal import printable
from triton_katas.submission.file import Submission
from triton_katas.submission.reading import decode

RAN_ON = "CPU interpreter, in the browser"
FILENAME = "<your solution>"
Answer = dict[str, Any]


@dataclass(frozen=True)
class Page:
    """What a function can tell the page while it runs. What it prints gets there by itself."""

    send: Callable[[str, str], None]

    def tell(self, kind: str, facts: object) -> None:
        """Hand anything that JSON can hold to the page's listener of this name."""
        self.send(kind, json.dumps(facts))

    def doing(self, what: str) -> None:
        """Begin a step, which has the whole time limit. Past that, the page sends SIGINT."""
        self.tell("doing", what)

    def title(self, title: str) -> None:
        """Say where the prints that follow come from."""
        self.tell("title", title)

    def searching(self, begun: bool) -> None:
        """Say whether edited copies of the file are running, for which it is not to blame."""
        self.tell("searching", begun)


def call(name: str, arguments: str, send: Callable[[str, str], None]) -> str:
    """Call a function such as `worker.check` with keywords in JSON, and return its answer in JSON.

    If the function does not get to an answer, a `verdict` says why.
    """
    try:
        function = pkgutil.resolve_name(f"{__package__}.{name}")
        answer = isolated(functools.partial(function, Page(send), **json.loads(arguments)))
    except OutOfTime as stop:
        answer = verdict([stop.finding])
    except (KatasError, interpreter.Unavailable) as error:
        answer = verdict([unjudged(error)])
    except Exception:
        answer = verdict([our_fault(traceback.format_exc())])
    return json.dumps(answer)


def submission(source: str) -> Submission:
    """Return the editor's text as a file."""
    return Submission(decode(source.encode(errors="replace")), FILENAME)


def verdict(findings: Iterable[Finding], slug: str | None = None) -> Answer:
    """Return the answer that holds only these findings."""
    return answer_of(Verdict(slug, RAN_ON, [*findings]))


def answer_of(whole: Verdict) -> Answer:
    """Return the object of `katas check --json`, with the status and the cost's table."""
    shown = [replace(finding, message=printable(finding.message)) for finding in whole.findings]
    costs = [{"of": whole.cost.call.name, "table": whole.cost.table()}] if whole.cost else []
    return replace(whole, findings=shown).to_json() | {"status": whole.status, "costs": costs}
