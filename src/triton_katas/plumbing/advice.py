"""What to do next, in words that suit the reader: commands in a terminal, buttons in a browser."""

import sys
from enum import Enum


class Advice(Enum):
    """Each is worded for a terminal, and then for a browser."""

    STARTER = (
        "`katas start {slug}` writes a starter, which has the names.",
        "Reset brings back the starter, which has the names.",
    )
    FROM_THE_STARTER = (
        "Begin from `katas start {slug}`, which is judged by its launcher.",
        "Press Reset to begin from the starter, which is judged by its launcher.",
    )
    EMPTY_FILE = ("`katas start SLUG` writes a starter", "Reset brings back the starter")
    HINT = ("`katas hint {slug}` gives a nudge.", "The Hints tab gives a nudge.")
    EXPLAIN = (
        "The line and the cause are withheld: `katas check FILE --explain` gives them.",
        "The line and the cause are withheld: Explain gives them.",
    )
    AS_WRITTEN = ("`katas run FILE` runs the file as written.", "Run runs the file as written.")
    MORE_TIME = (
        "allow more with --timeout, or use larger blocks: the interpreter's time goes with the "
        "number of programs and loop steps",
        "use larger blocks or smaller sizes: the interpreter's time goes with the number of "
        "programs and loop steps",
    )
    SMALLER_PICTURE = ("Choose smaller sizes with --set NAME=N", "Use smaller sizes")
    COMPILED_CODE = (
        "`katas compile FILE --ir` shows it.",
        "That takes the compiler, which a browser lacks.",
    )
    ELSEWHERE = (
        "run it where torch and Triton are installed.",
        "press Download, and run it where torch and Triton are installed.",
    )
    DEBUGGER = (
        "Use print(), which works inside a kernel too, or debug with "
        "`TRITON_INTERPRET=1 python FILE`.",
        "Use print(), which works inside a kernel too.",
    )

    def words(self, **names: str) -> str:
        """Return the wording for where this runs, with `names` filled in."""
        terminal, browser = self.value
        return (browser if sys.platform == "emscripten" else terminal).format(**names)
