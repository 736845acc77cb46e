"""A drill needs only its lines in a spec, and one that is wrong fails the build."""

import re

import pytest

from triton_katas import catalog
from triton_katas.errors import KatasError
from triton_katas.evidence import drill_costs
from triton_katas.site import practice_pages
from triton_katas.submission import drills

SPEC = "snippets/iota/spec.py"
FREE = "from triton_katas.spec import Waste\nWASTES = [Waste('T', 'R', 'H', 'W', %r, %r)]\n"


def test_the_index_and_the_progress_have_every_drill():
    every = drills.of(*catalog.problems())
    for kind in drills.KINDS:
        names = [drill.name for drill in every if drill.kind == kind]
        assert re.findall(r"\]\((\w+)\.md\)", practice_pages.index(kind)) == names
        assert f'data-{kind}="{" ".join(names)}"' in practice_pages.progress()
    assert "(../practice/iota_bug_2.md)" in practice_pages.links(catalog.find("iota"))


def test_a_bug_that_names_no_mistake_is_refused(project):
    project.edit(SPEC, '"A grid that rounds down"', '"Another name"')
    with pytest.raises(KatasError, match="iota: bug 1 names 'A grid that rounds down'"):
        drills.of(project.problem)


@pytest.mark.parametrize(
    ("edits", "says"),
    [
        ({"absent": ""}, "iota_cheaper_1 must match the solution once"),
        ({"n must not": "n may not"}, "iota_cheaper_1 meets its par before it is mended"),
    ],
)
def test_a_waste_that_does_not_fit_or_wastes_nothing_is_refused(project, edits, says):
    project.append(SPEC, FREE % (edits, {"bytes_written": 1}))
    with pytest.raises(KatasError, match=says):
        drill_costs.table(project.problem, drills.of(project.problem)[-1])
