"""That no lesson stops `torch.compile` by the way in which it chooses its GPU."""

import ast
import importlib.util
import re
import sys
from functools import partial
from types import SimpleNamespace

import pytest

from triton_katas import catalog, spec

GUARD = re.compile(r"torch\.cuda\.device\(\w+\.get_device\(\)\)")
# A table of tensors or a descriptor needs their addresses, and no graph can hold those.
ADDRESSES = re.compile(r"data_ptr\(\)|TensorDescriptor")
TRACEABLE = [lesson for lesson in catalog.lessons() if not ADDRESSES.search(lesson.solution())]


class Kernel:
    """Takes a kernel's place, since Dynamo would trace into the interpreter."""

    def __getitem__(self, grid):
        return self.launch

    def launch(self, *args, **kwargs):
        pass


def imported(problem):
    import triton

    found = importlib.util.spec_from_file_location(problem.slug, problem.solution_path)
    module = sys.modules[problem.slug] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    for name, value in list(vars(module).items()):
        if isinstance(value, triton.KernelInterface):
            setattr(module, name, Kernel())
    return module


def what_stops(launcher, args):
    """Return why Dynamo makes no whole graph with a device guard in it, or "" if it makes one."""
    import torch

    graphs = []

    def keep(graph, inputs):
        graphs.append(graph.print_readable(print_output=False))
        raise NotImplementedError  # with no kernel, what the graph computed would be junk

    try:
        torch.compile(launcher, backend=keep, fullgraph=True)(**args)
    except Exception as error:
        if not graphs:
            return str(error)
    return "" if graphs and "_exchange_device" in graphs[0] else "no guard was traced"


def trace_lessons():
    """Trace all in one process, since the first trace takes longer than the rest together."""
    import triton

    from triton_katas.spec.tensors import make_arguments

    modules = [(lesson, imported(lesson)) for lesson in TRACEABLE]
    # Dynamo cannot read this setting, which a launcher consults only for a tensor on the CPU.
    triton.knobs.runtime = SimpleNamespace(interpret=True)
    stops = {}
    for lesson, module in modules:
        case, launcher = spec.load(lesson.spec_path).spec.trace, getattr(module, lesson.slug)
        args = make_arguments(case, "cpu")
        stops[lesson.slug] = what_stops(
            partial(case.call, launcher) if case.call else launcher, args
        )
    return stops


def trace_a_refused_guard():
    import torch

    def launcher(x):
        with torch.cuda.device_of(x):
            return x + 1

    return what_stops(launcher, {"x": torch.ones(1)})


def test_dynamo_traces_each_launcher_past_its_device_guard(in_child):
    stops = in_child(trace_lessons)
    assert len(stops) > 0.9 * len(catalog.lessons())
    assert {slug: stop for slug, stop in stops.items() if stop} == {}


def test_a_guard_that_dynamo_refuses_is_noticed(in_child):
    assert "device_of" in in_child(trace_a_refused_guard)


@pytest.mark.parametrize("lesson", catalog.lessons(), ids=lambda lesson: lesson.slug)
def test_every_guard_has_the_form_that_is_traced(lesson):
    """This also reaches launchers that need addresses, and paths that one call does not take."""
    nodes = ast.walk(ast.parse(lesson.solution()))
    contexts = [ast.unparse(node.context_expr) for node in nodes if isinstance(node, ast.withitem)]
    guards = [context for context in contexts if "device" in context]
    assert guards and all(GUARD.fullmatch(guard) for guard in guards), guards
