# run: gpu-record
import gc
import logging
import statistics
import time
from functools import partial
from importlib.metadata import version
from unittest import mock

import torch
import torch.nn.functional as F
from fast_adamw import fast_adamw
from fast_attention import fast_attention
from fast_glu import fast_glu
from fast_linear_cross_entropy import fast_linear_cross_entropy
from fast_matmul import fast_linear
from fast_rms_norm import fast_rms_norm
from fast_rope import fast_rope
from torch.utils.checkpoint import checkpoint
from transformers import (
    AttentionInterface,
    AttentionMaskInterface,
    AutoModelForCausalLM,
    LlamaConfig,
)
from transformers.masking_utils import sdpa_mask
from transformers.models.llama import modeling_llama

LLAMA_1B = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": True,
    "rope_parameters": {
        "rope_type": "llama3",
        "rope_theta": 500000.0,
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
}
TINY = LLAMA_1B | {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 101,
}
WARM_UP = 2  # steps that are not timed, since they compile kernels and fill the allocator


# --8<-- [start:patch]
def norm(self, x):  # x is the stream, or an update and the stream that it is yet to be added to
    update, stream = x if isinstance(x, tuple) else (x, None)
    out = fast_rms_norm(update, self.weight.shape, self.weight, self.variance_epsilon, stream)
    return (out, x) if stream is None else out


def layer(self, lean, x, **kwargs):
    x, stream = norm(self.input_layernorm, x)
    x, stream = norm(self.post_attention_layernorm, (self.self_attn(x, **kwargs)[0], stream))
    down = lambda gate, up: self.mlp.down_proj(fast_glu(gate, up))  # noqa: E731
    down = partial(checkpoint, down, use_reentrant=False) if lean else down
    return down(self.mlp.gate_proj(x), self.mlp.up_proj(x)), stream


def with_drop_ins(model):
    modeling_llama.apply_rotary_pos_emb = fast_rope
    for index, block in enumerate(model.model.layers):
        block.forward = partial(layer, block, index < 4)
    model.model.norm.forward = lambda x: norm(model.model.norm, x)[0]
    head = partial(fast_linear_cross_entropy, dtype=torch.float32)
    return partial(next_token_loss, model, head), fast_adamw


def next_token_loss(model, head, tokens):
    hidden = model.model(tokens).last_hidden_state
    return head(hidden, model.lm_head.weight, F.pad(tokens[:, 1:], (0, 1), value=-100))


# --8<-- [end:patch]
# --8<-- [start:products]
def attention(module, q, k, v, mask, scaling, dropout=0.0, **_):
    causal = mask is None and q.shape[2] > 1  # a single query comes after all the cached keys
    out = fast_attention(q, k, v, mask, dropout, causal, scale=scaling, enable_gqa=True)
    return out.transpose(1, 2), None


def with_products_too(model):
    AttentionInterface.register("fast", attention)
    AttentionMaskInterface.register("fast", sdpa_mask)  # or a padding mask would be dropped
    model.set_attn_implementation("fast")
    lean = [block.mlp.down_proj for block in model.model.layers[:4]]
    for linear in model.model.modules():
        if isinstance(linear, torch.nn.Linear) and linear not in lean:
            linear.forward = partial(fast_linear, weight=linear.weight, bias=linear.bias)
    return with_drop_ins(model)


# --8<-- [end:products]
def as_it_comes(model):
    return lambda tokens: model(tokens, labels=tokens).loss, partial(torch.optim.AdamW, fused=True)


def with_compile(model):
    def head(hidden, weight, target):
        return F.cross_entropy(F.linear(hidden, weight).float().flatten(0, 1), target.flatten())

    for module in (*model.model.layers, model.model.norm):  # the layers share one compilation
        module.compile(fullgraph=True, dynamic=False)
    compiled = torch.compile(head, fullgraph=True, dynamic=False)
    return partial(next_token_loss, model, compiled), as_it_comes(model)[1]


def with_liger(model):
    from liger_kernel.transformers import apply_liger_kernel_to_llama

    apply_liger_kernel_to_llama(model=model)
    return as_it_comes(model)


def make_model(sizes, dtype):
    torch.manual_seed(0)
    config = LlamaConfig(**sizes, use_cache=False)
    return AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation="sdpa").train()


def make_batches(steps, batch, length, vocabulary):
    """Return text with something to learn: Zipf's law, and each token said twice."""
    torch.manual_seed(1)
    words = (vocabulary ** torch.rand(steps, batch, length // 2)).long() - 1
    return words.repeat_interleave(2, dim=-1)


def train(prepare, model, batches):
    """Return the tokens a second of the median step, and each step's loss."""
    seconds, losses = [], []
    with mock.patch.dict(vars(modeling_llama)):  # so that no patch outlasts its turn
        loss_of, make_optimizer = prepare(model)
        optimizer = make_optimizer(model.parameters(), lr=2e-4)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 0.1, total_iters=len(batches))
        for tokens in batches:
            start = time.perf_counter()
            loss = loss_of(tokens)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            losses.append(loss.item())  # which waits for the whole step
            seconds.append(time.perf_counter() - start)
    return batches[0].numel() / statistics.median(seconds[WARM_UP:]), losses


def main():
    logging.disable(logging.WARNING)  # the libraries' notes on backends that are not installed
    if on_gpu := torch.cuda.is_available():
        device, sizes, dtype, shape = "cuda", LLAMA_1B, torch.bfloat16, (14, 4, 4096)
        ways = {"eager": as_it_comes, "Liger Kernel": with_liger, "torch.compile": with_compile}
        print(f"transformers {version('transformers')}, Liger Kernel {version('liger_kernel')}")
    else:  # with TRITON_INTERPRET=1: the losses mean something, and the speeds do not
        device, sizes, dtype, shape = "cpu", TINY, torch.float32, (4, 2, 8)
        ways = {"eager": as_it_comes}
    ways |= {"five drop-ins": with_drop_ins, "seven drop-ins": with_products_too}
    for name, prepare in ways.items():
        gc.collect()
        if on_gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        with torch.device(device):
            batches, model = make_batches(*shape, sizes["vocab_size"]), make_model(sizes, dtype)
        speed, losses = train(prepare, model, batches)
        peak = torch.cuda.max_memory_allocated() / 2**30 if on_gpu else 0
        print(
            f"{name}: {speed:.0f} tokens/s, {peak:.2f} GiB, losses", *map("{:.3f}".format, losses)
        )
        del model


if __name__ == "__main__":
    main()
