"""The runtime's folder, the Python bundle, and a build that lacks npm."""

import io
import json
import subprocess
import sys
import zipfile
from itertools import groupby

import pytest

from triton_katas import catalog
from triton_katas.browser import bundle, runtime
from triton_katas.errors import KatasError
from triton_katas.site import editor_box
from triton_katas.submission.starter import starter

FETCHED = {"pyodide.js": b"one", "LICENSES.txt": b"two"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty runtime folder, on a machine with no npm."""
    monkeypatch.setenv(runtime.FOLDER_VARIABLE, str(tmp_path / "runtime"))
    monkeypatch.setattr(runtime.shutil, "which", lambda name: None)
    monkeypatch.delenv(editor_box.EDITOR_VARIABLE)
    return tmp_path / "runtime"


@pytest.fixture
def handed(folder, monkeypatch):
    """That folder, as another machine filled it."""
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(runtime, "_fetch", lambda: FETCHED)
        runtime.files()
    return folder


def test_without_npm_the_editor_is_left_out_and_the_build_says_why(folder, capsys):
    assert editor_box.files(catalog.problems()) == {}
    assert "npm, which fetches them, is not on PATH" in capsys.readouterr().err
    assert "built without the editor" in editor_box.section(catalog.find("iota"))


def test_a_publisher_can_require_the_editor(folder, monkeypatch):
    monkeypatch.setenv(editor_box.EDITOR_VARIABLE, "required")
    with pytest.raises(KatasError, match="npm"):
        editor_box.files(catalog.problems())
    workflow = (catalog.root() / ".github/workflows/publish.yml").read_text()
    assert "--require-editor" in workflow


def test_a_handed_folder_needs_no_npm(handed):
    files = editor_box.files(catalog.problems()[:1])
    index = json.loads(files["assets/editor/runtime.json"])
    assert files[f"assets/editor/{index['pyodide.js']['url']}"] == b"one"
    assert b"Philippe Tillet" in files["assets/editor/LICENSES.txt"]
    first_line = starter(catalog.find("iota").solution()).splitlines()[0].strip('"')
    assert first_line[:20] in editor_box.section(catalog.find("iota"))


@pytest.mark.parametrize("name", ["pyodide.js", "index.json"])
def test_a_damaged_folder_is_not_served(handed, name):
    (handed / name).write_text("[]")
    with pytest.raises(KatasError, match="does not hold"):
        runtime.files()


def test_a_folder_from_other_pins_is_not_served(handed, monkeypatch):
    monkeypatch.setattr(runtime, "_recipe_key", lambda: "newer")
    with pytest.raises(KatasError, match="does not hold"):
        runtime.files()


def test_every_package_is_pinned_by_hash_and_to_no_host():
    recipe = {file.name: file.read_text() for file in runtime._recipe()}
    packages = json.loads(recipe["package-lock.json"])["packages"]
    assert packages.pop("")["dependencies"] == json.loads(recipe["package.json"])["dependencies"]
    assert all("integrity" in entry and "resolved" not in entry for entry in packages.values())
    assert "--hash=sha256:" in recipe["requirements.txt"]


JUDGE = """
import json, pathlib, sys
from triton_katas.browser import boot
call, _ = boot.start()
for slug in sys.argv[1:]:
    source = pathlib.Path("solutions", f"{slug}.py").read_text()
    arguments = json.dumps({"slug": slug, "source": source, "search": 0})
    verdict = call("worker.check", arguments, lambda kind, facts: None)
    print(json.loads(verdict)["findings"])
here = {pathlib.Path(sys.modules[name].__file__).parents[1] for name in ("triton", "triton_katas")}
print(here == {pathlib.Path.cwd()}, sys.modules["torch"].STAND_IN)
"""


@pytest.mark.long(300)
def test_the_bundle_judges_with_neither_torch_nor_tritons_binary(tmp_path):
    """On each supported Triton, where the browser tests see only one."""
    problems = [[*track][1] for _, track in groupby(catalog.lessons(), lambda each: each.track)]
    problems.append(catalog.find("fast_gemv"))  # for what a drop-in asks of torch
    packed = bundle.bundle(problems)
    assert packed == bundle.bundle(problems)
    zipfile.ZipFile(io.BytesIO(packed)).extractall(tmp_path)
    assert (tmp_path / "triton/LICENSE").is_file()
    # Pyodide has no entry points, through which Triton would find the installed backends.
    code = f"import importlib.metadata as m; m.entry_points = lambda **_: m.EntryPoints()\n{JUDGE}"
    command = [sys.executable, "-c", code, *(problem.slug for problem in problems)]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed == "True\n[]\n" * len(problems) + "True True\n"
