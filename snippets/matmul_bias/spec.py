"""How `matmul_bias` is judged and timed."""

from typing import Any

from triton_katas.families import common, matmul
from triton_katas.spec import Bench, Bug, Mistake, Peer, Rules, Spec, Waste


def eager(a: Any, b: Any, bias: Any) -> Any:
    return a @ b + bias


def fused(a: Any, b: Any, bias: Any) -> Any:
    return bias.addmm(a, b)


SPEC = Spec(
    reference=matmul.product,
    tolerance=matmul.TOLERANCE,
    cases=[
        *matmul.cases(bias=True),
        *common.refusals(matmul.operands(2, 3, 4, bias=True), "bias"),
        *matmul.tiled_limits(bias=True),
    ],
    trace=matmul.case(7, 6, 10, bias=True),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        grid_rank=2,
        tiled=True,
        dot="required",
        max_launches=1,
        strides=True,
        uncopied=("a", "b"),
        unchecked=("That the bias is loaded after the loop.",),
    ),
    bare=matmul.bare(bias=True),
)

MISTAKES = [
    Mistake(
        "The bias on the wrong axis",
        {
            "offs_n * stride_bias, mask=offs_n < N": "offs_m * stride_bias, mask=offs_m < N",
            "bias[None, :]": "bias[:, None]",
        },
        "wrong-values",
        "Row `i` gets `bias[i]`, where column `j` should get `bias[j]`. A square matrix with a "
        "bias of all ones hides it.",
    ),
    Mistake(
        "The bias inside the K loop",
        {
            "    bias = tl.load(": "        bias = tl.load(",
            "    acc += bias": "        acc += bias",
        },
        "wrong-values",
        "One level of indentation adds the bias once a step, `cdiv(K, BLOCK_K)` times in all.",
    ),
    Mistake(
        "No mask on the bias",
        {", mask=offs_n < N, other=0.0)": ")"},
        "out-of-bounds",
        "The store's mask throws the spare columns away, so the values come out right. The load "
        "still reads past the end of `bias`, and may fault.",
    ),
]

BUGS = [
    Bug(
        "No mask on the bias",
        "Right answers, and a rare crash",
        "Every result that we have compared is right. But since we packed all our parameters into "
        "one buffer, a server sometimes dies of an illegal memory access, always in the last "
        "layer, which has 1,000 outputs.",
        "A value can be read and then thrown away. Check each access against its own tensor's "
        "size.",
    ),
]

WASTES = [
    Waste(
        "Traffic to memory that nobody allocated",
        "A larger tile loads less for each product, so we doubled the one for 16-bit inputs. It "
        "does load less. But the profiler now shows loads and stores of local memory, which the "
        "source never mentions.",
        "A thread has at most 255 registers, and a warp has 32 threads. How much of `acc` does "
        "each hold?",
        "Four warps share 128 × 256 float32 sums, which is 256 for each thread, so some spill to "
        "memory in every step. Halve the tile again, or keep it and ask for eight warps.",
        {
            '"BLOCK_M": 128, "BLOCK_N": 128': '"BLOCK_M": 128, "BLOCK_N": 256',
            '"num_stages": 4': '"num_stages": 2',
        },
        par={"bytes_read": 1, "thread_elements": 1, "spill_bytes": 1},
    ),
]

BENCH = Bench(
    workloads=matmul.tiled_workloads(bias=True),
    peers=[
        Peer("eager", eager),
        Peer("torch.compile", eager, compiled=True),
        Peer("torch.addmm", fused),
    ],
)
