"""A visitor installs `katas` with the line that Get started shows."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from triton_katas import catalog

PAGE = "getting-started/"
BOX = ".k-install code"
UNMASKED = catalog.root() / "tests/grader/samples/wrong/iota__no_tail_mask.py"


def source(page):
    """Return what the page's `pip install` line installs, without the pins of torch and Triton."""
    line = re.search(r"^pip install (.*) torch==\S+ triton==\S+$", page.inner_text(BOX), re.M)
    (what,) = shlex.split(line[1])
    return what


def test_the_line_installs_a_katas_whose_findings_lead_back_here(visit, site_url, tmp_path):
    wheel, target = source(visit(PAGE)), tmp_path / "installed"
    assert wheel.startswith(site_url)
    variables = {name: text for name, text in os.environ.items() if not name.startswith("KATAS_")}
    variables |= {"PYTHONPATH": str(target), "XDG_CACHE_HOME": str(tmp_path), "no_proxy": "*"}

    def run(*command, status=0):
        ran = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran.stdout

    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "-t", target, wheel)
    katas = target / "bin/katas"
    listed = run(katas, "list")
    assert all(problem.slug in listed for problem in catalog.problems())
    address = re.search(r"See (\S+)", run(katas, "check", UNMASKED, status=1))[1]
    assert address.startswith(site_url)
    with urlopen(address) as page:
        assert f'id="{address.partition("#")[2]}"' in page.read().decode()


def test_without_javascript_the_line_names_the_download(visit):
    page = visit(PAGE, java_script_enabled=False)
    with page.expect_download() as started:
        page.get_by_role("link", name="this site's wheel").click()
    assert Path(source(page)) == Path(started.value.suggested_filename)
    assert started.value.failure() is None
