"""The Llama guide's patch, on a tiny model."""

import contextlib
import io
import runpy
import shutil
import sys

import pytest

from triton_katas.evidence.examples import scripts
from triton_katas.site import training_charts

from ...snippets.repairs import repair_if_needed

(RUN,) = scripts.read("llama/train")


@pytest.fixture
def folder(tmp_path):
    """The script, with the drop-ins beside it as `katas add` leaves them."""
    for slug, path in RUN.example.solutions().items():
        shutil.copy(path, tmp_path / f"{slug}.py")
    (tmp_path / "train.py").write_text(RUN.code)
    return str(tmp_path)


def load(folder):
    repair_if_needed()
    sys.path.insert(0, folder)
    return runpy.run_path(f"{folder}/train.py")


def errors_of_the_patch(folder, patch):
    import torch

    script = load(folder)
    sizes = script["TINY"] | {"num_hidden_layers": 5, "initializer_range": 0.2}  # one is not lean
    (tokens,) = script["make_batches"](1, 2, 6, sizes["vocab_size"])
    results = []
    for prepare in (script["as_it_comes"], script[patch]):
        model = script["make_model"](sizes, torch.float32)
        for weight in model.parameters():
            if weight.ndim == 1:  # or a norm could use another's weight, and go unnoticed
                torch.nn.init.uniform_(weight, 0.5, 1.5)
        loss = prepare(model)[0](tokens)
        loss.backward()
        gradients = {name: weight.grad for name, weight in model.named_parameters()}
        padded = model(tokens, attention_mask=torch.arange(6) >= torch.tensor([[0], [2]])).logits
        logits = {"logits": model(tokens).logits, "padded": padded[:, 2:]}
        results.append({"loss": loss, **logits, **gradients})
    theirs, ours = results
    return {
        name: ((ours[name] - want).norm() / want.norm()).item() for name, want in theirs.items()
    }


@pytest.mark.parametrize("patch", ["with_drop_ins", "with_products_too"])
def test_the_patch_keeps_the_loss_the_logits_and_every_gradient(in_child, folder, patch):
    errors = in_child(errors_of_the_patch, folder, patch)
    assert len(errors) == 3 + 5 * 9 + 2
    assert {name: error for name, error in errors.items() if not error < 1e-4} == {}


def printed_by_the_script(folder):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        load(folder)["main"]()
    return output.getvalue()


def test_the_tiny_run_trains_alike_and_prints_what_the_page_draws(in_child, folder):
    eager, *others = training_charts.parse(in_child(printed_by_the_script, folder))
    assert [run.name for run in (eager, *others)] == ["eager", "five drop-ins", "seven drop-ins"]
    assert len(eager.losses) == 4
    for ours in others:
        assert ours.losses == pytest.approx(eager.losses, abs=0.0011)
