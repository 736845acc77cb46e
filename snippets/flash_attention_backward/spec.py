"""How `flash_attention_backward` is judged and timed."""

from triton_katas.families import attention, attention_math
from triton_katas.families.attention import case, operands, with_gradients
from triton_katas.spec import Array, Bench, Faster, Mistake, Rules, Spec, Step

SMALL = case(operands((2, 1, 1, 5, 7, 16)))


def scores(query: Array, key: Array, **_: object) -> int | None:
    """Return the number of scores, where it is well above the size of any input."""
    (B, H, L, D), S = query.shape, key.shape[2]
    return B * H * L * S if min(L, S) > 2 * D else None


SPEC = Spec(
    reference=attention.output,
    gradients=attention.gradients,
    tolerance=attention_math.TOLERANCE
    + " The same errors are carried on to each gradient, where `ds` may be rounded once as well, "
    "and `delta` may come from the rounded output.",
    cases=[
        SMALL,
        case(operands((1, 2, 1, 35, 35, 16), causal=True)),
        *map(with_gradients, attention.cases()),
        *(with_gradients(SMALL, layout) for layout in ("transposed", "broadcast", "padded")),
        *attention.refusals(),
    ],
    trace=with_gradients(case(operands((1, 1, 1, 7, 7, 8), causal=True))),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4, "BLOCK_D": 8},
    rules=Rules(
        dot="required",
        tf32=False,
        too_large=scores,
        unchecked=("Where it rounds, as long as the result is within the tolerance.",),
    ),
)

MISTAKES = [
    Mistake(
        "Always starting at the diagonal",
        {"n // BLOCK_M * BLOCK_M if CAUSAL else 0": "n // BLOCK_M * BLOCK_M"},
        "wrong-gradient",
        "Without a causal mask, the queries before a key see it too. The forward pass is right, "
        "and so is every causal test.",
    ),
    Mistake(
        "Leaving out `delta`",
        {" - delta[:, None])\n        dq": ")\n        dq"},
        "wrong-gradient",
        "Raising one score lowers every other weight in its row. `delta` is that effect.",
    ),
    Mistake(
        "One query head for each key head",
        {"range(h_kv * group, (h_kv + 1) * group)": "range(h_kv * group, h_kv * group + 1)"},
        "wrong-gradient",
        "Keys that several heads read get a gradient from each of them.",
    ),
    Mistake(
        "Leaving `scale` out of a gradient",
        {"    dk *= scale\n": ""},
        "wrong-gradient",
        "The scores were scaled, so their gradient is too. `dk` keeps its direction and is only "
        "too large, which a model trained with Adam would hardly show.",
    ),
    Mistake(
        "No mask on the keys past the end",
        {
            "lse[:, None])\n        p = tl.where(": (
                "lse[:, None])\n        if CAUSAL:\n            p = tl.where("
            )
        },
        "wrong-gradient",
        "Those keys are zeros, so they seem to add nothing to `dq`. But they score 0, and when "
        "the real scores are far below that, their weight overflows: `inf * 0` is NaN.",
    ),
]

BENCH = Bench(
    attention.workloads(backward=True), attention.PEERS, reference=attention.wide_reference
)

FASTER = Faster(
    [
        Step(
            "Larger tiles",
            {'32, "BLOCK_N": 32, "num_warps": 8': '64, "BLOCK_N": 64, "num_warps": 4'},
            "Hopper's matrix instruction takes 64 rows, so smaller tiles fall back on an older "
            "one. Heads of 128 then need more shared memory than a small card has.",
        ),
        Step(
            "Transposed tiles",
            {
                '            p = tl.exp(tl.dot(q, k.T, input_precision="ieee") * scale'
                " - lse[:, None])": (
                    '            p_t = tl.exp(tl.dot(k, q.T, input_precision="ieee") * scale'
                    " - lse[None, :])"
                ),
                "            p = tl.where(visible(m, n, S, CAUSAL, BLOCK_M, BLOCK_N), p,": (
                    "            p_t = tl.where(visible(m, n, S, CAUSAL, BLOCK_M, BLOCK_N).T, p_t,"
                ),
                '            ds = p * (tl.dot(dout, v.T, input_precision="ieee")'
                " - delta[:, None]": (
                    '            ds_t = p_t * (tl.dot(v, dout.T, input_precision="ieee")'
                    " - delta[None, :]"
                ),
                "p.to(v.dtype).T": "p_t.to(v.dtype)",
                "ds.to(k.dtype).T": "ds_t.to(k.dtype)",
            },
            "To transpose a block that is in registers, a program sends it through shared memory. "
            "Make $P^T$ and $dS^T$ in the first place, and each goes straight into its `tl.dot`.",
        ),
        Step(
            "Mask only where needed",
            {
                "        p = tl.where(": (
                    "        if n + BLOCK_N > (tl.minimum(S, m + 1) if CAUSAL else S):\n"
                    "            p = tl.where("
                ),
                "            p_t = tl.where(": (
                    "            if CAUSAL and m < n + BLOCK_N:\n                p_t = tl.where("
                ),
            },
            "Most tiles are seen whole. The last kernel needs its mask only on the diagonal: keys "
            "past $S$ spoil just their own rows of `dk` and `dv`, which the store drops.",
        ),
        Step(
            "Powers of two",
            {
                "LOWEST = ": "LOG2_E = tl.constexpr(math.log2(math.e))\nLOWEST = ",
                'tl.exp(tl.dot(q, k.T, input_precision="ieee") * scale - lse[:, None]': (
                    'tl.exp2(tl.dot(q, k.T, input_precision="ieee") * (scale * LOG2_E)'
                    " - lse[:, None]"
                ),
                'tl.exp(tl.dot(k, q.T, input_precision="ieee") * scale': (
                    'tl.exp2(tl.dot(k, q.T, input_precision="ieee") * (scale * LOG2_E)'
                ),
                '"ieee") * scale  #': '"ieee") * (scale * LOG2_E)  #',
                "tl.exp(scores - new_top[:, None]), tl.exp(": (
                    "tl.exp2(scores - new_top[:, None]), tl.exp2("
                ),
                "tl.log(total)": "tl.log2(total)",
            },
            "As in [the forward pass](flash_attention.md#going-faster). All three kernels change, "
            "since `lse` is then in base 2. The factor on `dq` and `dk` stays as it was.",
        ),
    ]
)
