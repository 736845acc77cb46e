"""Every drop-in keeps the clauses that this machine can try."""

from dataclasses import replace
from itertools import combinations

import pytest

from triton_katas import catalog, runner, spec
from triton_katas.contract import enforcement, sanitizing


@pytest.mark.gpu_if_any
@pytest.mark.long(600)
@pytest.mark.parametrize(
    "problem", [p for p in catalog.problems() if p.is_drop_in], ids=lambda p: p.slug
)
def test_it_keeps_the_contract(problem):
    gpu = runner.gpu_available()
    clauses = set(enforcement.possible(gpu))
    if sanitizing.must_be_alone(problem):  # other tests share the GPU; `katas contract` runs it
        clauses.discard("sanitizer")
    [(_, results)] = enforcement.enforce([problem], clauses, gpu=gpu)
    tried = {result.clause for result in results}
    assert {"results", "dynamic", "compile"} <= tried
    assert ("samples" in tried) == bool(spec.load(problem.spec_path).contract.samples)
    assert not [result for result in results if not result.passed]


def repeated_arguments(problem):
    """Return, for each pair of like arguments, the error when one tensor is given as both."""
    import torch

    from triton_katas import interpreter
    from triton_katas.contract.subject import Subject, floats_in, imported

    interpreter.install()
    module, errors = imported(problem.solution_path, problem.slug), []
    for usage in spec.load(problem.spec_path).contract.usages:
        subject = Subject(usage, getattr(module, usage.function), "cpu", length=5)
        tensors = {} if usage.setup else floats_in(subject.arguments())
        for kept, dropped in combinations(tensors, 2):
            if tensors[kept].shape == tensors[dropped].shape and tensors[kept].requires_grad:

                def twice(kept=kept, dropped=dropped, **arguments):
                    return arguments | {dropped: arguments[kept]}

                torch.compiler.reset()
                compiled = torch.compile(subject.function, fullgraph=True, backend="aot_eager")
                same = replace(subject, usage=replace(usage, setup=twice), function=compiled)
                errors.append(same.check())
    return errors


@pytest.mark.parametrize("name", ["attention", "glu", "layer_norm", "rms_norm", "rope"])
def test_one_tensor_may_be_two_arguments_under_torch_compile(name, in_child):
    """Dynamo refuses an `autograd.Function` that gets a tensor twice."""
    errors = in_child(repeated_arguments, catalog.find(f"fast_{name}"))
    assert errors and max(errors) <= 2


def error_with_products_on_host(problem):
    from triton_katas import interpreter
    from triton_katas.contract.subject import Subject, imported

    interpreter.install()
    function = getattr(imported(problem.solution_path, problem.slug), problem.slug)
    subject = Subject(spec.load(problem.spec_path).contract.usages[0], function, "cpu")
    with sanitizing.products_on_host():
        ours = subject.run()
    return subject.judge(ours)


def test_the_products_that_racecheck_gets_are_right(in_child):
    assert in_child(error_with_products_on_host, catalog.find("fast_linear_cross_entropy")) <= 2
