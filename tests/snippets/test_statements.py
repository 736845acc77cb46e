"""A page and its spec ask for the same things. The form is in adding-a-problem.md."""

import dataclasses
import re

import numpy as np
import pytest

from triton_katas import catalog, spec

PROBLEMS = {problem.slug: problem for problem in catalog.exercises()}
# What the grader checks in every problem.
ALWAYS = {"bounds", "races", "inputs", "provenance", "configs", "compiler"}
# The rules that allow something, or that only qualify another.
NO_DEMAND = {"torch_finishes", "uncopied_axes", "strides", "unchecked"}

each_problem = pytest.mark.parametrize("slug", PROBLEMS)


def spec_of(slug):
    return spec.load(PROBLEMS[slug].spec_path).spec


def required(judged):
    return [case for case in judged.cases if not (case.advisory or case.gpu_only)]


def rules_set(judged):
    names = (field.name for field in dataclasses.fields(spec.Rules))
    return {name for name in names if getattr(judged.rules, name) != getattr(spec.Rules(), name)}


def faults(constraints, judged):
    """Yield each way in which a sentence of these constraints has no check."""
    for item in re.split(r"\n(?=- )", constraints):
        text, comment = re.fullmatch(r"(.*?)(?:<!--([^<]*)-->)?\s*", item, re.DOTALL).groups("")
        sentences, groups = re.split(r"(?<=\.)\s+", text.strip()), comment.split(";")
        if len(sentences) != len(groups) or not all(map(str.strip, groups)):
            yield f"each sentence needs its checks: {text}"
        for part, name in re.findall(r'"([^"]+)"|([^\s;"]+)', comment):
            if part and not any(part in case.name for case in required(judged)):
                yield f"no case that every file must pass is called {part!r}"
            if name and name not in ALWAYS | rules_set(judged):
                yield f"the spec does not set {name}"


@each_problem
def test_every_constraint_is_checked_or_listed(slug):
    assert not list(faults(PROBLEMS[slug].sections()["Constraints"], spec_of(slug)))


@pytest.mark.parametrize(
    "change",
    [
        "- Be quick.",
        "- Be quick. Use one launch. <!-- max_launches -->",
        "- Be quick. <!-- max_launches --> Be brief.",
        "- Be quick. <!-- unchecked -->",
        "- No atomics. <!-- atomics -->",
        '- Refuse float64. <!-- "float64" -->',
    ],
)
def test_a_constraint_with_no_check_is_noticed(change):
    constraints = PROBLEMS["vector_add"].sections()["Constraints"]
    assert list(faults(f"{constraints}\n{change}", spec_of("vector_add")))


@each_problem
def test_every_rule_is_stated(slug):
    problem, judged = PROBLEMS[slug], spec_of(slug)
    named = re.findall(r"\w+", " ".join(re.findall(r"<!--(.*?)-->", problem.prose)))
    assert not rules_set(judged) - NO_DEMAND - set(named)
    assert ("never TF32" in problem.facts["dtypes"]) == (not judged.rules.tf32)


@each_problem
def test_the_page_mentions_what_the_cases_demand(slug):
    sections, cases = PROBLEMS[slug].sections(), required(spec_of(slug))
    said = " ".join(sections[name] for name in ("Statement", "Your task", "Constraints"))
    said = re.sub(r"<!--.*?-->", "", said)
    tensors = [tensor for case in cases for tensor in case.tensors]
    rng = np.random.default_rng(0)
    demands = {
        "strides": any(tensor.layout != "contiguous" for tensor in tensors),
        "NaN": any(np.isnan(tensor.fill(rng, tensor.shape)).any() for tensor in tensors),
        "[Gg]radient": any(case.grad for case in cases),
    }
    demands |= {tensor.dtype: True for tensor in tensors if "16" in tensor.dtype}
    assert not [word for word, wanted in demands.items() if wanted and not re.search(word, said)]
    kernels = {kernel for case in cases for kernel in case.launches}
    assert not [kernel for kernel in kernels if f"`{kernel}`" not in PROBLEMS[slug].prose]
