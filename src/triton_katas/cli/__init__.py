"""The `katas` command.

Each command is a module here, whose `add_arguments` declares what it parses, and whose `execute`
calls, prints and returns the exit status.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from triton_katas.errors import KatasError
from triton_katas.plumbing.terminal import printable

_STOPS = (signal.SIGINT, signal.SIGTERM)
# Command: its line in `katas --help`. Only the chosen command's module is imported.
COMMANDS = {
    "list": "list the lessons and the drop-ins",
    "practice": "list the drills: bugs to find, and kernels to make cheaper",
    "add": "write drop-ins, or any solutions, to <slug>.py",
    "start": "write a problem's starter to <slug>.py, or a drill's file",
    "hint": "print a problem's hints",
    "check": "judge a solution, and name its bug",
    "solution": "print a problem's solution",
    "run": "run a problem's solution, or any Triton script, with or without a GPU",
    "trace": "draw which program of a kernel touches which element",
    "bench": "time a kernel against PyTorch on a GPU",
    "record": "check and time solutions on a GPU, and store the results",
    "contract": "hold drop-ins to their contract, and store the results of a GPU",
    "compile": "show what a script's launches cost and compile to, or store solutions' reports",
    "build": "build the site",
}


def _parsers(
    words: list[str],
) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the parser for this command line, and each command's own."""
    parser = argparse.ArgumentParser(prog="katas", description="Verified Triton problems.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"katas {name}: {summary}.")
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.{name}_command")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser, dict(commands.choices)


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _parsers(words)[0]
    arguments, rest = parser.parse_known_args(words)
    # Python 3.11 leaves a script's arguments over if an option stands between it and them.
    if rest[:1] == ["--"] and hasattr(arguments, "arguments"):
        arguments.arguments = [*arguments.arguments, *rest[1:]]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def command_help(name: str) -> str:
    return _parsers([name])[1][name].format_help()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = sys.argv[1:] if argv is None else [*argv]
    ours = [n for n in _STOPS if argv is None and signal.getsignal(n) is not signal.SIG_IGN]
    try:
        for number in ours:
            signal.signal(number, _interrupt)
        arguments = _parse(words)
        status: int = arguments.execute(arguments)
        sys.stdout.flush()
    except KatasError as error:
        print(f"katas: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("\nkatas: interrupted", file=sys.stderr)
        return 128 + int(stop.args[0] if stop.args else signal.SIGINT)
    except BrokenPipeError:  # the reader left, as `head` does; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    finally:
        for number in ours:  # from here on, with nothing left to tidy, a signal ends us in silence
            signal.signal(number, signal.SIG_DFL)
    return status


def _interrupt(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one does not wait for the tidying
    raise KeyboardInterrupt(number)
