import os
import shutil
import subprocess
import sys

import pytest

from triton_katas import catalog

# The tests of the build itself need no picture, pitfall or compiler report, which take seconds.
_LIGHT_FRAME = """
from dataclasses import replace

from triton_katas.site import frame

_slow = ("The kernel at work", "What the compiler made of it", "Pitfalls")
frame.FRAME = {
    tab: tuple(replace(s, parts=()) if s.heading in _slow else s for s in under)
    for tab, under in frame.FRAME.items()
}
"""


class Project:
    """A copy of the site's sources with one problem, `iota`, and no other page."""

    def __init__(self, root):
        self.root = root
        source = catalog.root()
        for folder in ("overrides", "docs/assets", "snippets/iota"):
            shutil.copytree(
                source / folder, root / folder, ignore=shutil.ignore_patterns("records")
            )
        (root / "docs/problems").mkdir()
        (root / "examples").mkdir()
        for name in ("mkdocs.yml", "docs/problems/index.md", "docs/problems/iota.md"):
            shutil.copy(source / name, root / name)
        (root / "docs/index.md").write_text("# Home\n")
        self.append("overrides/hooks.py", _LIGHT_FRAME)
        self.edit("docs/problems/iota.md", "\n---\n", "\nsee: []\n---\n")

    @property
    def problem(self):
        return catalog.find("iota", self.root)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def append(self, name, text):
        with (self.root / name).open("a") as file:
            file.write(text)

    def end_with(self, code):
        """Replace the solution's closing `print(run())`."""
        self.edit("snippets/iota/solution.py", "print(run())", code)

    def build(self, *options, **variables):
        return subprocess.run(
            [sys.executable, "-m", "mkdocs", "build", *options],
            cwd=self.root,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def page(self):
        return (self.root / "site/problems/iota/index.html").read_text()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
