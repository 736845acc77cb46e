"""`katas add`, and what the learner's commands make of a drop-in."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("drop_in")


@pytest.fixture(autouse=True)
def elsewhere(katas, tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    monkeypatch.chdir(tmp_path / "model")


def here():
    return sorted(str(path) for path in Path().rglob("*"))


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        (".", "from fast_toy import fast_toy\n"),
        ("ops/triton", "from ops.triton.fast_toy import fast_toy\n"),
        ("my ops", "from fast_toy import fast_toy  # with my ops on sys.path\n"),
        ("../ops", "from fast_toy import fast_toy  # with ../ops on sys.path\n"),
    ],
)
def test_add_writes_the_file_and_prints_its_import(katas, drop_in, folder, line):
    status, out, _ = katas("add", "fast_toy", "fast_toy", "--to", folder)
    path = Path(folder, "fast_toy.py")
    assert (status, out) == (0, f"Wrote {path}\n  {line}")
    assert path.read_bytes() == drop_in.solution_path.read_bytes()


def test_the_import_has_a_drop_ins_other_functions_and_no_kernel(katas, drop_in):
    drop_in.solution_path.write_text(drop_in.solution() + "def fast_other(): ...\n")
    assert "import fast_toy, fast_other\n" in katas("add", "fast_toy")[1]


def test_a_lesson_comes_with_what_it_lacks_and_its_drop_in(katas, problem):
    status, out, _ = katas("add", "matmul")
    assert (status, Path("matmul.py").read_text()) == (0, problem.solution())
    assert "Gradients: None." in out
    assert "katas add fast_toy" in out


@pytest.mark.parametrize(
    "take",
    [Path.touch, Path.mkdir, lambda p: p.symlink_to("absent"), lambda p: p.symlink_to(p.name)],
    ids=["a file", "a folder", "a dangling link", "a loop"],
)
def test_a_taken_name_stops_every_file(katas, take):
    take(Path("fast_toy.py"))
    status, _, error = katas("add", "matmul", "fast_toy")
    assert (status, here()) == (2, ["fast_toy.py"])
    assert "fast_toy.py already exists" in error


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["fast_toi", "--to", "new"], "Did you mean 'fast_toy'?"),
        (["--to", "file"], "file is not a folder"),
        (["--to", "file/below"], "file is not a folder"),
        (["--to", "x" * 300], "name too long"),
    ],
)
def test_bad_input_writes_nothing(katas, words, says):
    Path("file").touch()
    status, _, error = katas("add", "matmul", *words)
    assert (status, here()) == (2, ["file"])
    assert says in error


@pytest.mark.parametrize("command", ["start", "hint"])
def test_a_drop_in_with_no_exercise_points_to_add_and_to_its_lesson(katas, command):
    status, _, error = katas(command, "fast_toy")
    assert (status, here()) == (2, [])
    assert "`katas add fast_toy`" in error and "`katas start matmul`" in error


def test_compile_shows_a_drop_ins_launches_and_stores_nothing(katas, drop_in):
    assert "stores no report" in katas("compile", "matmul", "fast_toy")[2]
    status, out, _ = katas("compile", "fast_toy", "--timeout", "600")
    assert (status, "fast_toy_kernel, grid" in out) == (0, True)
    assert not (drop_in.folder / "compiled.json").exists()


def test_a_drop_in_passes_its_check_and_is_no_step_of_the_course(katas):
    katas("add", "fast_toy")
    status, out, _ = katas("check", "fast_toy.py", "--timeout", "600")
    assert status == 0
    assert out.rstrip().endswith("Passed: fast_toy (ran on: CPU interpreter)")
