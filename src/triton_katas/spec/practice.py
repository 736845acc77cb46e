"""The drills that a spec may set: a bug to find, and a waste to remove."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Bug:
    """A known mistake that fools `run()`, set as a drill. Its texts are Markdown.

    Attributes:
        mistake: The `name` of one of the spec's mistakes. Its `why` is the answer.
        title: The symptom in a few words.
        report: The symptom as a user would tell it, who does not know the cause.
        hint: A nudge that names no line.
    """

    mistake: str
    title: str
    report: str
    hint: str


@dataclass(frozen=True)
class Waste:
    """An edit that leaves the solution right and makes it cost more. Its texts are Markdown.

    Attributes:
        title: The complaint in a few words.
        report: The complaint as a user would tell it, who does not know the cause.
        hint: A nudge that names no line.
        why: What is wasted and how to avoid it, which is the answer.
        edits: Each piece of the solution to replace, and its replacement.
        par: The counts to meet, by their names in JSON, each as a multiple of the solution's.
            Sector use must be at least that, and any other count at most.
    """

    title: str
    report: str
    hint: str
    why: str
    edits: Mapping[str, str]
    par: Mapping[str, float]
