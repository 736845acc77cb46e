"""The Llama guide's patch, on a tiny model."""

import contextlib
import io
import runpy
import shutil
import sys

import pytest

from triton_katas.evidence.examples import scripts
from triton_katas.site import training_charts

(RUN,) = scripts.read("llama/train")


@pytest.fixture
def folder(tmp_path):
    """The script, with the drop-ins beside it as `katas add` leaves them."""
    for slug, path in RUN.example.solutions().items():
        shutil.copy(path, tmp_path / f"{slug}.py")
    (tmp_path / "train.py").write_text(RUN.code)
    return str(tmp_path)


def load(folder):
    sys.path.insert(0, folder)
    return runpy.run_path(f"{folder}/train.py")


def errors_of_the_patch(folder):
    import torch

    script = load(folder)
    sizes = script["TINY"] | {"num_hidden_layers": 5, "initializer_range": 0.2}  # one is not lean
    (tokens,) = script["make_batches"](1, 2, 6, sizes["vocab_size"])
    results = []
    for prepare in (script["as_it_comes"], script["with_drop_ins"]):
        model = script["make_model"](sizes, torch.float32)
        for weight in model.parameters():
            if weight.ndim == 1:  # or a norm could use another's weight, and go unnoticed
                torch.nn.init.uniform_(weight, 0.5, 1.5)
        loss = prepare(model)[0](tokens)
        loss.backward()
        gradients = {name: weight.grad for name, weight in model.named_parameters()}
        results.append({"loss": loss, "logits": model(tokens).logits, **gradients})
    theirs, ours = results
    return {
        name: ((ours[name] - want).norm() / want.norm()).item() for name, want in theirs.items()
    }


def test_the_patch_keeps_the_loss_the_logits_and_every_gradient(in_child, folder):
    errors = in_child(errors_of_the_patch, folder)
    assert len(errors) == 2 + 5 * 9 + 2
    assert {name: error for name, error in errors.items() if not error < 1e-4} == {}


def printed_by_the_script(folder):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        load(folder)["main"]()
    return output.getvalue()


def test_the_tiny_run_trains_alike_and_prints_what_the_page_draws(in_child, folder):
    eager, ours = training_charts.parse(in_child(printed_by_the_script, folder))
    assert (eager.name, ours.name, len(ours.losses)) == ("eager", "drop-ins", 4)
    assert ours.losses == pytest.approx(eager.losses, abs=0.0011)
