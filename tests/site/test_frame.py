import html
import re

import markdown
import pytest

from triton_katas import catalog, records
from triton_katas.errors import KatasError
from triton_katas.records.fingerprints import of_cases
from triton_katas.site import course, frame, listing, maths, navigation, notes, record_cards

PAGE = "docs/problems/iota.md"
SOLUTION = "snippets/iota/solution.py"


@pytest.mark.parametrize("problem", catalog.problems(), ids=lambda problem: problem.slug)
def test_every_page_fits_the_frame_and_shows_exactly_its_solution(problem):
    frame.check(problem)
    (shown,) = (s for s in frame.sections(problem) if s.heading in ("Solution", "The file"))
    rendered = markdown.markdown(shown.parts[0](problem), extensions=["md_in_html"])
    code = re.search(r'<code id="solution-code">(.*)</code>', rendered, re.DOTALL)[1]
    assert html.unescape(re.sub(r"<[^>]+>", "", code)) == problem.solution()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("## Cost", "## Costs", "unknown section 'Costs'"),
        ("## Limits\n", "", "'Limits' is missing"),
        ("## Limits", "## Cost\n\nAgain.\n\n## Limits", "'Cost' is written twice"),
        ("## Statement", "Stray.\n\n## Statement", "text before the first"),
        ("## Walkthrough\n", "## Walkthrough\n\n`absent`\n: Why.\n", "`absent` must .* is on 0"),
        ("## Walkthrough\n", "## Walkthrough\n\n`import`\n: Why.\n", "`import` must .* is on 3"),
        ("## Walkthrough\n", "## Walkthrough\n\nLine 3\n: Why.\n", "one `code fragment`"),
    ],
)
def test_prose_that_does_not_fit_is_refused(project, old, new, message):
    project.edit(PAGE, old, new)
    with pytest.raises(KatasError, match=f"iota.md.*{message}"):
        frame.check(project.problem)


def test_a_link_to_no_problem_is_refused(project):
    project.edit(PAGE, "see: []\n---", "see: [nothing]\n---")
    with pytest.raises(KatasError, match="'nothing', which is no problem"):
        course.further(project.problem)


def test_notes_follow_their_code(project):
    before = [note.line for note in notes.notes(project.problem)]
    project.edit(SOLUTION, "import torch", "\n\nimport torch")
    assert [note.line for note in notes.notes(project.problem)] == [line + 2 for line in before]


def test_a_listing_keeps_code_as_text():
    assert "<script>" not in listing.file_box("a.py", '"</code><script>"\n', "a")


@pytest.mark.parametrize(
    ("passed", "current", "label", "word"),
    [
        (True, True, "GPU verified", "Verified"),
        (True, False, "GPU record outdated", "Outdated"),
        (False, True, "Failed on a GPU", "Failed"),
        (None, None, "No GPU record", "Missing"),
    ],
)
def test_a_record_is_shown_as_what_it_is(project, passed, current, label, word):
    problem = project.problem
    if passed is not None:
        records.save(
            problem,
            gpu="Card <1>",
            torch="2",
            triton="3",
            date="2000-01-01",
            fingerprint=of_cases(problem) if current else "another",
            results=[records.CaseResult("a case", passed)],
        )
    cards = record_cards.cards(problem)
    assert f">{label}<" in record_cards.badge(problem)
    assert f">{word}<" in cards
    assert ("verified" in cards.lower()) == (word == "Verified")
    assert ("Card &lt;1&gt;" in record_cards.facts_section(problem)) == (word == "Verified")


def render(text):
    extensions = {"pymdownx.arithmatex": {"generic": True}}
    page = markdown.markdown(text, extensions=list(extensions), extension_configs=extensions)
    return maths.render("page.md", page)


def test_maths_becomes_mathml():
    page = render("$a < b_1$\n\n$$\n\\begin{aligned} x &= 1 \\\\ y &= 2 \\end{aligned}\n$$")
    assert "<msub>" in page
    assert page.count("<mtr>") == 2
    assert "arithmatex" not in page
    assert render("$(2, -1) - 3$").count('form="prefix">&#x02212;') == 1
    assert "<mtext>a&lt;b_c</mtext>" in render(r"$\text{a<b\_c}$")


def test_equations_side_by_side_can_wrap():
    assert render(r"$$a = 1 \qquad b = 2$$").count("<math ") == 2
    assert render(r"$$\left( a \qquad b \right)$$").count("<math ") == 1


@pytest.mark.parametrize("formula", [r"$\nonsense{x}$", r"$\left( x$"])
def test_broken_maths_is_refused(formula):
    with pytest.raises(KatasError, match=r"docs/page\.md"):
        render(formula)


def test_pages_are_discovered_in_order(project):
    docs = project.root / "docs"
    (docs / "guides").mkdir()
    (docs / "guides/a.md").write_text("# Why `x` fails\n")
    (docs / "guides/b.md").write_text("---\norder: 1\ndescription: Read it.\n---\n# First\n")
    assert navigation.nav(docs, [project.problem])[-1] == {
        "Guides": [{"First": "guides/b.md"}, {"Why x fails": "guides/a.md"}]
    }
    llms = navigation.llms_txt(docs, [project.problem], "Name", "Summary.", "/base/")
    assert "- [First](/base/guides/b/): Read it." in llms
    assert "[solution](/base/problems/iota/solution.py)" in llms
