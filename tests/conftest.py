"""Set-up for all tests. This process never imports Triton: children do, each in its own mode."""

import inspect
import os
import shutil

import pytest
from hypothesis import settings

from triton_katas import catalog, runner

os.environ["KATAS_EDITOR"] = "off"  # the builds that tests make must not need npm or a network

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


INTERPRET = os.environ.get("TRITON_INTERPRET", "0")


def pytest_collection_modifyitems(items):
    """Start the long tests first, so that no core is left to finish one alone."""
    items.sort(key=lambda item: -sum(mark.args[0] for mark in item.iter_markers("long")))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Hide the GPU from tests that do not ask for it, so that they run alike on every machine."""
    asks = item.get_closest_marker("gpu") or item.get_closest_marker("gpu_if_any")
    os.environ["TRITON_INTERPRET"] = INTERPRET if asks else "1"
    if item.get_closest_marker("gpu") and not runner.gpu_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def in_child():
    """Call a top-level function of a test file in a child process, and return its result."""

    def call(function, *args, mode="interpreter", **kwargs):
        outcome = runner.run_job(
            f"{inspect.getfile(function)}:{function.__name__}",
            inspect.signature(function).bind(*args, **kwargs).arguments,
            mode=mode,
            limits=runner.Limits(seconds=300),
        )
        if outcome.status != "returned":
            pytest.fail(f"{outcome.detail}\n{outcome.output}", pytrace=False)
        return outcome.value

    return call


@pytest.fixture
def scratch_problem(tmp_path):
    """A copy of `matmul`, with no records, that a test may edit."""
    original = catalog.find("matmul")
    shutil.copytree(
        original.folder, tmp_path / "snippets/matmul", ignore=shutil.ignore_patterns("records")
    )
    (tmp_path / "docs/problems").mkdir(parents=True)
    shutil.copy(original.root / "docs/problems/matmul.md", tmp_path / "docs/problems")
    return catalog.find("matmul", tmp_path)
