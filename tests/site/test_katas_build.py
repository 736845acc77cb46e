import os
import shutil
import subprocess
import sys

import pytest

from triton_katas import catalog
from triton_katas.cli import main
from triton_katas.site import destination


def built(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    destination.write_manifest(folder)
    return folder


@pytest.mark.parametrize("name", ["thesis.tex", "index.html", ".git", destination.MANIFEST])
def test_a_folder_that_is_no_built_site_is_left_alone(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    for out in (tmp_path, tmp_path / name):
        assert main(["build", "--out", str(out)]) == 2
        assert "nor a built site" in capsys.readouterr().err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_a_new_build_replaces_only_the_files_of_the_old(tmp_path):
    out = built(tmp_path / "out", "index.html", "old/page/index.html")
    (out / "CNAME").write_text("mine")
    destination.install(built(tmp_path / "new", "index.html", "new.html"), out)
    names = {file.name for file in out.iterdir()}
    assert names == {"index.html", "new.html", "CNAME", destination.MANIFEST}


def test_a_failed_build_keeps_the_earlier_site(tmp_path, monkeypatch, capfd):
    out = built(tmp_path, "index.html")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert main(["build", "--out", str(out), "--require-gpu"]) == 1
    assert "no GPU" in capfd.readouterr().err
    assert (out / "index.html").read_text() == "index.html"


@pytest.mark.long(300)
def test_a_wheel_made_from_the_sdist_builds_the_site_anywhere(tmp_path):
    pytest.importorskip("hatchling", reason="building a wheel needs hatchling")

    def package(kind, source):
        command = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", tmp_path / kind]
        subprocess.run(command, cwd=source, check=True)
        return next((tmp_path / kind).iterdir())

    shutil.unpack_archive(package("sdist", catalog.root()), tmp_path / "source")
    wheel = package("wheel", next((tmp_path / "source").iterdir()))
    shutil.unpack_archive(wheel, tmp_path / "installed", "zip")
    (elsewhere := tmp_path / "a folder").mkdir()
    variables = {
        "PYTHONPATH": f"{tmp_path / 'installed'}{os.pathsep}{os.environ.get('PYTHONPATH', '')}",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "KATAS_ONLY": "iota,reference/launchers,reference/package,reference/commands",
    }
    command = [sys.executable, "-m", "triton_katas", "build", "--out", "my site"]
    subprocess.run(command, cwd=elsewhere, env=os.environ | variables, check=True)
    site = elsewhere / "my site"
    assert "<samp>True</samp>" in (site / "problems/iota/index.html").read_text()
    assert 'id="gemv.solution.gemv"' in (site / "reference/launchers/index.html").read_text()
    assert "run_snippet" in (site / "reference/package/index.html").read_text()
    assert "--require-gpu" in (site / "reference/commands/index.html").read_text()
    assert not list((tmp_path / "installed").rglob(".cache"))
