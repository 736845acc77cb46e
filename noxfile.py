"""Builds, tests and lints the project: `python3 noxfile.py --list`, or `nox --list`.

All sessions share one virtual environment, since torch takes gigabytes. With `--no-venv
--no-install` they use the Python at hand, which need not have this package installed.
"""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BOOTSTRAP = ROOT / ".nox" / f"bootstrap-{sys.implementation.cache_tag}"
NOX_YEAR = 2025  # when a session could first require another
PINS = ("torch==2.13.0", "triton==3.7.1")
TRITON_ENDS = ("3.6.0", "3.9.0")
REQUIREMENTS = {
    "--require-gpu": ("KATAS_REQUIRE_GPU", "1"),
    "--require-editor": ("KATAS_EDITOR", "required"),
}


def search_path(*first: Path) -> str:
    """Return a PYTHONPATH that starts with these folders, and lacks the fetched copy of nox."""
    outer = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    kept = [entry for entry in outer if entry not in ("", str(BOOTSTRAP))]
    return os.pathsep.join([*map(str, first), *kept])


def nox_is_usable() -> bool:
    """Return whether this Python has a nox that is new enough."""
    try:
        return int(metadata.version("nox").split(".")[0]) >= NOX_YEAR
    except metadata.PackageNotFoundError:
        return False


def run_fetched_nox() -> None:
    """Fetch nox into `.nox/` and run it. `--target` works on an externally managed Python too."""
    if not (BOOTSTRAP / "complete").exists():
        print(f"Fetching nox into {BOOTSTRAP}", flush=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade"]
        if subprocess.call([*pip, "--target", str(BOOTSTRAP), f"nox>={NOX_YEAR}"]):
            sys.exit("pip could not fetch nox. Is pip installed, and is there a network?")
        (BOOTSTRAP / "complete").touch()
    command = [sys.executable, "-m", "nox", "--noxfile", str(ROOT / "noxfile.py"), *sys.argv[1:]]
    os.execve(sys.executable, command, os.environ | {"PYTHONPATH": search_path(BOOTSTRAP)})


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is run before anything checks it
        sys.exit(f"Triton Katas needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if not nox_is_usable():
        try:
            run_fetched_nox()
        except KeyboardInterrupt:
            sys.exit(130)

import nox  # noqa: E402 - it may only just have been fetched

nox.needs_version = f">={NOX_YEAR}"
nox.options.sessions = ["lint", "tests", "docs"]

PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")["project"]
shared: nox.Session
task = nox.session(venv_backend="none", requires=["environment"])


def install(*arguments: str) -> None:
    """Install into the shared environment. Under `--no-venv`, leave the Python at hand alone."""
    if shared.venv_backend != "none":
        shared.install(*arguments, env={"PYTHONPATH": None})


def python(*arguments: str, first: tuple[Path, ...] = (), **variables: str) -> None:
    """Run Python in the shared environment, with the checkout's package on the path."""
    executable = sys.executable if shared.venv_backend == "none" else "python"
    variables |= {"PYTHONPATH": search_path(*first, ROOT / "src"), "NO_MKDOCS_2_WARNING": "1"}
    shared.run(executable, *arguments, env=variables, external=True)


def pytest(*arguments: str, first: tuple[Path, ...] = (), spread: str = "loadgroup") -> None:
    """Run pytest on every core."""
    python("-m", "pytest", "-n", "auto", "--dist", spread, *arguments, first=first)


def build(**variables: str) -> None:
    """Build site/ with `katas build`, which keeps the earlier site unless the new one is whole."""
    if not (ROOT / "site" / ".triton-katas.json").exists():  # what a plain `mkdocs build` left
        shutil.rmtree(ROOT / "site", ignore_errors=True)
    python("-m", "triton_katas", "build", "--out", "site", KATAS_ROOT=str(ROOT), **variables)


@nox.session(venv_backend="virtualenv", reuse_venv=True)
def environment(session: nox.Session) -> None:
    """Set up .nox/environment, which the other sessions share. torch takes a few minutes."""
    global shared
    shared = session
    install(*PINS, *PROJECT["dependencies"], *PROJECT["optional-dependencies"]["test"], "editables")
    install("--no-deps", "--no-build-isolation", "--editable", ".")


@task
def docs(session: nox.Session) -> None:
    """Run every snippet and build site/. After `--`: `--require-gpu`, `--require-editor`."""
    rest = [word for word in session.posargs if word not in REQUIREMENTS]
    variables = dict(REQUIREMENTS[word] for word in session.posargs if word in REQUIREMENTS)
    if rest:  # options of MkDocs's own
        python("-m", "mkdocs", "build", "--strict", *rest, **variables)
    else:
        build(**variables)


@task
def runtime(session: nox.Session) -> None:
    """Fetch what the editor runs on into .runtime/, for a builder with no npm or network."""
    python("-m", "triton_katas.browser.runtime")


@task
def serve(session: nox.Session) -> None:
    """Serve the site, and rebuild what changed when a page or a snippet is edited."""
    python("-m", "mkdocs", "serve", "--dirty", "--livereload", *session.posargs)


@task
def tests(session: nox.Session) -> None:
    """Test the snippets and the package. Arguments after `--` go to pytest."""
    pytest(*session.posargs)


@task
def mutants(session: nox.Session) -> None:
    """Measure the grader on one-token slips. It takes about an hour of processor time."""
    python("-m", "triton_katas.evidence.mutants.measure", *session.posargs)


@task
def pitfalls(session: nox.Session) -> None:
    """Judge the known mistakes whose findings are outdated, and keep those for the pages."""
    python("-m", "triton_katas.evidence.mistake_findings")


@task
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and mypy and import-linter on the package."""
    install(*PROJECT["optional-dependencies"]["lint"])
    python("-m", "ruff", "check", ".")
    python("-m", "ruff", "format", "--check", ".")
    python("-m", "mypy")
    python("-c", "from importlinter.cli import lint_imports_command as main; main()", "--no-cache")


@task
def browser(session: nox.Session) -> None:
    """Build site/ and test it in the Chromium and the Firefox that are on PATH."""
    install(*PROJECT["optional-dependencies"]["browser"])
    build(KATAS_EDITOR="required")
    pytest("tests/browser/firefox", "tests/browser/chromium", *session.posargs, spread="worksteal")


@task
@nox.parametrize("triton", TRITON_ENDS, ids=TRITON_ENDS)
def compat(session: nox.Session, triton: str) -> None:
    """Run the tests on the oldest and the newest Triton that the package supports."""
    # In a folder of its own, because a CUDA build of torch pins one Triton.
    folder = ROOT / ".nox" / f"triton-{triton}"
    if not (folder / "triton").is_dir():
        install("--no-deps", "--target", str(folder), f"triton=={triton}")
    if not (folder / "triton").is_dir():
        session.error(f"Triton {triton} is not in {folder}: run without --no-venv and --no-install")
    pytest(*session.posargs, first=(folder,))


if __name__ == "__main__":
    nox.main()
