"""Every drop-in keeps the clauses that this machine can try."""

import pytest

from triton_katas import catalog, runner, spec
from triton_katas.contract import enforcement


@pytest.mark.gpu_if_any
@pytest.mark.long(600)
@pytest.mark.parametrize(
    "problem", [p for p in catalog.problems() if p.is_drop_in], ids=lambda p: p.slug
)
def test_it_keeps_the_contract(problem):
    gpu = runner.gpu_available()
    [(_, results)] = enforcement.enforce([problem], enforcement.possible(gpu), gpu=gpu)
    tried = {result.clause for result in results}
    assert {"results", "dynamic", "compile"} <= tried
    assert ("samples" in tried) == bool(spec.load(problem.spec_path).contract.samples)
    assert not [result for result in results if not result.passed]
