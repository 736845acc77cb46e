"""What each kind of result depends on. A result is current while its fingerprint stays the same.

Everything that makes a case's tensors, reference and tolerance is in `spec` and `families`, so
the grader can change and outdate nothing.
"""

import ast
import contextlib
import copy
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from triton_katas.catalog import Problem
from triton_katas.records import canonical, definitions, memo
from triton_katas.records.reach import PACKAGE, Reach

# Where the judge and the timer enter the code that a result depends on.
_JUDGED_BY = {
    "spec/tensors.py": "make_arguments to_host dtype_name BigView",
    "spec/tolerances.py": "compare",
}
_TIMED_BY = {
    "bench/data.py": "arguments",
    "bench/accuracy.py": "relative_error allowed_error",
    "bench/timing.py": "race",
    "bench/ceilings.py": "copy_bandwidth matrix_rate",
}
_CONTRACT = {"anywhere.py": "CHECKS", "on_gpu.py": "CHECKS", "opinfo.py": "tally"}
_NOT_IN_A_RECORD = ("tolerance", "trace", "trace_constants", "bare")  # prose, picture, adapter


def of_cases(problem: Problem) -> str:
    """Return the fingerprint of the solution, its cases, their data, reference and tolerances.

    Every listing needs it, so it is kept for as long as each file that went into it is unchanged.
    """

    def seal(files: dict[Path, bytes]) -> str:
        own = {file: file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))}
        return hashlib.sha256(b"\0".join((files | own).values())).hexdigest()

    name = f"fingerprints/{canonical.digest(ascii([PACKAGE, problem.folder]))}"
    with contextlib.suppress(OSError, ValueError):
        fingerprint, sealed, *files = memo.read(name)
        if sealed == seal({Path(file): Path(file).read_bytes() for file in files}):
            return str(fingerprint)
    reach = case_reach(problem)
    memo.write(name, fingerprint := reach.digest(), seal(reach.read), *map(str, reach.read))
    return fingerprint


def case_reach(problem: Problem) -> Reach:
    return _from_spec(problem, _JUDGED_BY, lambda keyword: keyword not in _NOT_IN_A_RECORD)


def of_timings(problem: Problem) -> str:
    """Return the fingerprint of the solution, its steps, workloads and peers, and the timer."""
    reach = _from_spec(problem, _TIMED_BY, lambda keyword: keyword == "mutates")
    if reach.add(problem.spec_path, "BENCH").mentions("float8_e4m3fn"):
        reach.add(PACKAGE / "bench/ceilings.py", "float8_rate")
    defined = definitions.module(canonical.parse(problem.spec_path)).statements
    for statement in defined.get("FASTER", ()):
        reach.add_node(problem.spec_path, _without_prose(statement))
    return reach.digest()


def of_contract(problem: Problem) -> str:
    """Return the fingerprint of a drop-in, its usages, and the checks of its results."""
    reach = Reach().add_file(problem.solution_path).add(problem.spec_path, "CONTRACT")
    for file, name in _CONTRACT.items():
        reach.add(PACKAGE / "contract" / file, name)
    return reach.digest()


def of_files(paths: Iterable[Path]) -> str:
    """Return one fingerprint for the whole of these Python files, in this order."""
    return canonical.digest("".join(canonical.of_tree(canonical.parse(path)) for path in paths))


def of_package_use(script: Path) -> list[str]:
    """Return the fingerprint of what a script takes from this package, if it takes anything."""
    imports = definitions.module(canonical.parse(script)).imports.values()
    ours = any(name[0] == PACKAGE.name for name in imports)
    return [Reach().add(script).digest()] if ours else []


def _without_prose(statement: ast.stmt) -> ast.stmt:
    """Return a copy in which no `Step(name, edits, why)` has its `why`."""
    statement = copy.deepcopy(statement)
    for node in ast.walk(statement):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Step":
            node.args = node.args[:2]
            node.keywords = [each for each in node.keywords if each.arg != "why"]
    return statement


def _from_spec(problem: Problem, entries: dict[str, str], counts: Callable[[str], bool]) -> Reach:
    """Start from the solution, the entries, and the words of `SPEC = Spec(...)` that count."""
    reach, path = Reach().add_file(problem.solution_path), problem.spec_path
    for file, names in entries.items():
        for name in names.split():
            reach.add(PACKAGE / file, name)
    match definitions.module(canonical.parse(path, reach.read)).statements.get("SPEC"):
        case [ast.Assign(value=ast.Call(func=function, args=[], keywords=keywords))]:
            kept = [each for each in keywords if each.arg is None or counts(each.arg)]
            kept.sort(key=lambda keyword: keyword.arg or "")
            for node in [function, *kept] if counts("Spec") else kept:
                reach.add_node(path, node)
            return reach
    return reach.add(path, "SPEC")
