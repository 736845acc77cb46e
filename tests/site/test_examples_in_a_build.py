"""Examples under plain `mkdocs build`."""

import pytest


@pytest.mark.long(300)
def test_a_page_shows_its_example_until_the_example_breaks(project):
    (project.root / "examples/demo").mkdir()
    project.append("examples/demo/it.py", "# run: cpu\nx = 6\n\n\nprint('*a*', x * 7)\n")
    project.append("docs/index.md", "\n{{ example demo/it }}\n")
    assert project.build().returncode == 0
    assert "<samp>*a* 42</samp>" in (project.root / "site/index.html").read_text()

    project.edit("examples/demo/it.py", "x * 7", "x / 0")
    result = project.build("--quiet")
    assert result.returncode != 0
    assert "demo/it" in result.stderr
    assert "ZeroDivisionError" in result.stderr
