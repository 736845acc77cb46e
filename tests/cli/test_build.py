import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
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
    with destination.draft(out) as site:
        built(site, "index.html", "new.html")
    names = {file.name for file in out.iterdir()}
    assert names == {"index.html", "new.html", "CNAME", destination.MANIFEST}


def test_a_failed_build_keeps_the_earlier_site(tmp_path, monkeypatch, capfd):
    out = built(tmp_path, "index.html")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert main(["build", "--out", str(out), "--require-gpu"]) == 1
    assert "no GPU" in capfd.readouterr().err
    assert (out / "index.html").read_text() == "index.html"


@pytest.mark.long(300)
def test_a_wheel_made_from_the_sdist_builds_the_site_anywhere(tmp_path, monkeypatch):
    pytest.importorskip("hatchling", reason="building a wheel needs hatchling")

    def package(kind, source):
        command = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", tmp_path / kind]
        subprocess.run(command, cwd=source, check=True)
        return next((tmp_path / kind).iterdir())

    shutil.unpack_archive(package("sdist", catalog.root()), tmp_path / "source")
    wheel = package("wheel", next((tmp_path / "source").iterdir()))
    shutil.unpack_archive(wheel, tmp_path / "installed", "zip")
    monkeypatch.delenv(catalog.ROOT_VARIABLE, raising=False)
    (elsewhere := tmp_path / "a folder").mkdir()
    references = "reference/launchers,reference/package,reference/commands"
    variables = {
        "PYTHONPATH": f"{tmp_path / 'installed'}{os.pathsep}{os.environ.get('PYTHONPATH', '')}",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "KATAS_ONLY": f"iota,getting-started,{references}",
        "KATAS_REPO_URL": "https://github.com/example/katas",
    }
    command = [sys.executable, "-m", "triton_katas", "build", "--out", "my site"]
    subprocess.run(command, cwd=elsewhere, env=os.environ | variables, check=True)
    site = elsewhere / "my site"
    assert "<samp>True</samp>" in (site / "problems/iota/index.html").read_text()
    assert 'id="gemv.solution.gemv"' in (site / "reference/launchers/index.html").read_text()
    assert "run_snippet" in (site / "reference/package/index.html").read_text()
    assert "--require-gpu" in (site / "reference/commands/index.html").read_text()
    start = (site / "getting-started/index.html").read_text()
    assert "git+https://github.com/example/katas" in start
    assert not list(site.rglob("*.whl"))
    home = (site / "index.html").read_text()
    assert 'href="https://github.com/example/katas"' in home
    assert 'data-md-component="source"' not in home  # the theme would ask GitHub for its stars
    assert not list((tmp_path / "installed").rglob(".cache"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("stop", [KeyboardInterrupt, OSError])
def test_a_build_that_is_cut_short_changes_nothing(tmp_path, stop):
    before = contents(built(tmp_path, "index.html", "old/index.html"))
    with pytest.raises(stop), destination.draft(tmp_path) as site:
        built(site, "index.html", "new.html")
        raise stop
    assert contents(tmp_path) == before


def test_ctrl_c_waits_until_the_new_site_is_whole(tmp_path, monkeypatch):
    built(tmp_path, "index.html", "old.html")
    replace, previous = Path.replace, signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupted(*paths):
        signal.raise_signal(signal.SIGINT)
        return replace(*paths)

    with pytest.raises(KeyboardInterrupt), destination.draft(tmp_path) as site:
        built(site, "a.html", "b.html")
        monkeypatch.setattr(Path, "replace", interrupted)
    signal.signal(signal.SIGINT, previous)
    assert {path.name for path in tmp_path.iterdir()} == {"a.html", "b.html", destination.MANIFEST}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_build_leaves_no_child_no_traceback_and_the_earlier_site(tmp_path, number):
    out = built(tmp_path / "out", "index.html")
    before = contents(out)
    with subprocess.Popen(
        [sys.executable, "-m", "triton_katas", "build", "--out", out],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as build:
        while len(children := psutil.Process(build.pid).children(recursive=True)) < 3:
            assert build.poll() is None
            time.sleep(0.05)
        os.killpg(build.pid, number)
        assert b"Traceback" not in build.stderr.read()
    alive = psutil.wait_procs(children, timeout=5)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert contents(out) == before
    with destination.draft(out) as site:  # what a kill left behind does not block the retry
        built(site, "index.html")
