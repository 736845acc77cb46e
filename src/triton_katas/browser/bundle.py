"""Packs the Python that runs in the browser: Triton's own source, our grader and the problems."""

import importlib.util
import io
import json
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from triton_katas import runner
from triton_katas.browser.torch_facts import describe_torch
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.evidence.cache import cached, imports_of
from triton_katas.records.reach import PACKAGE

_TRITON = """*.py backends/*.py backends/nvidia/__init__.py backends/nvidia/compiler.py
    compiler/*.py language/**/*.py runtime/*.py tools/*.py"""


def bundle(problems: Sequence[Problem]) -> bytes:
    """Return a zip file to unpack on `sys.path`. The same inputs give the same bytes."""
    triton = _triton_folder()
    files = (path for pattern in _TRITON.split() for path in triton.glob(pattern))
    entries = {path.relative_to(triton.parent).as_posix(): path.read_bytes() for path in files}
    entries["triton/LICENSE"] = triton_licence()
    boot = Path(__file__).resolve().with_name("boot.py")
    specs = [problem.spec_path for problem in problems if problem.is_exercise]
    for path in (boot, *imports_of(boot, *specs)[0]):
        entries[path.relative_to(PACKAGE.parent).as_posix()] = path.read_bytes()
    entries |= {f"snippets/{path.parent.name}/{path.name}": path.read_bytes() for path in specs}
    entries |= {f"solutions/{each.slug}.py": each.solution_path.read_bytes() for each in problems}
    entries["triton_katas/browser/torch_facts.json"] = json.dumps(cached(_ask_torch)).encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in sorted(entries.items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def triton_licence() -> bytes:
    for distribution in metadata.distributions(path=[str(_triton_folder().parent)]):
        if distribution.name in ("triton", "triton-windows", "pytorch-triton", "triton-rocm"):
            for file in distribution.files or ():
                if file.name.startswith("LICENSE") and file.parts[0].endswith(".dist-info"):
                    return Path(str(file.locate())).read_bytes()
    raise KatasError("the installed Triton came without its licence, so it cannot be passed on")


def _triton_folder() -> Path:
    found = importlib.util.find_spec("triton")  # without importing it
    if found is None or found.origin is None:
        raise KatasError("Triton is not installed")
    return Path(found.origin).parent


def _ask_torch() -> dict[str, Any]:
    return runner.Child("interpreter", "torch could not describe itself").call(describe_torch)
