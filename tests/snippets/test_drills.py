"""Every drill is what it claims to be. `-k SLUG` selects a problem's."""

import ast
from dataclasses import replace

import pytest

from triton_katas import catalog, interpreter, spec
from triton_katas.evidence import drill_costs
from triton_katas.grader import jobs, marking
from triton_katas.grader.cost.ledger import LABELS
from triton_katas.grader.verdict import Verdict
from triton_katas.submission import drills
from triton_katas.submission.file import Submission

PROBLEMS = {problem.slug: problem for problem in catalog.problems()}
DRILLS = drills.of(*PROBLEMS.values())
BUGS, WASTES = ([drill for drill in DRILLS if drill.kind == kind] for kind in drills.KINDS)


def each(chosen):
    return pytest.mark.parametrize("drill", chosen, ids=lambda drill: drill.name)


def test_there_are_enough_and_none_shares_a_title_or_a_draft():
    assert len(BUGS) >= 20 and len(WASTES) >= 6
    assert len({drill.title for drill in DRILLS}) == len(DRILLS)
    assert not {drill.name for drill in DRILLS} & {*PROBLEMS, "playground"}


@each(DRILLS)
def test_the_file_tells_its_drill_and_no_comment_gives_it_away(drill):
    source = drill.source()
    assert drills.marked_in(source, PROBLEMS[drill.slug]) == drill
    assert ast.dump(ast.parse(drill.fixed())) == ast.dump(ast.parse(drill.solution))
    head, _, code = source.partition('\n"""')
    assert drill.report in " ".join(line.removeprefix("# ") for line in head.split("\n"))
    assert "# " not in code


def own_test(source):
    """Return what `run()` does under the memory checks, which would name the line."""
    import torch

    from triton_katas.grader.harness import Harness

    interpreter.pretend_cuda()
    harness = Harness(Submission(source, "<drill>"))
    torch.manual_seed(0)
    with harness.running("in run()", tf32=True):
        harness.submission.load()
        return harness.submission.module.run(), harness.warnings


@each(BUGS)
def test_the_bug_fools_run_and_its_finding_can_be_withheld(drill, in_child):
    """test_problems.py has the grader reject the same edit with that code."""
    mistakes = spec.load(PROBLEMS[drill.slug].spec_path).mistakes
    (mistake,) = (each for each in mistakes if each.name == drill.mistake)
    assert ast.dump(ast.parse(drill.source())) == ast.dump(ast.parse(mistake.apply(drill.solution)))
    assert mistake.code in marking.WITHHELD
    assert in_child(own_test, drill.source()) == (True, [])


def judged_and_counted(file, problem):
    from triton_katas.grader.cost.counting import count
    from triton_katas.grader.judge import judge

    interpreter.pretend_cuda()
    session = jobs.open_session(file, problem, interpreter.DEFAULT_TARGET)
    return Verdict(problem.slug, None, judge(session, explain=False), cost=count(session))


@each(WASTES)
def test_the_wasteful_file_is_right_and_misses_a_par_that_the_solution_meets(drill, in_child):
    """No compiler counts here, so a browser can judge it too."""
    file = Submission(drill.source(), "<drill>")
    verdict = in_child(judged_and_counted, file, PROBLEMS[drill.slug])
    assert verdict.findings == []
    assert set(drill.par) <= set(LABELS)
    (withheld,), (explained,) = (
        marking.marked(verdict, drill, file, explain).findings for explain in (False, True)
    )
    assert (withheld.code, withheld.line, explained.code) == ("over-par", None, "over-par")
    assert file.source.split("\n")[explained.line - 1] not in drill.fixed().split("\n")
    mended = replace(verdict, cost=replace(verdict.cost, yours=verdict.cost.solution))
    assert marking.marked(mended, drill, file, False).passed


@each([drill for drill in WASTES if "spill_bytes" in drill.par])
def test_the_file_spills_when_it_is_compiled(drill):
    _, rows = drill_costs.table(PROBLEMS[drill.slug], drill)
    ((spilled, par),) = (row[1:] for row in rows if row[0] == LABELS["spill_bytes"])
    assert int(spilled.replace(",", "")) > int(par) == 0
