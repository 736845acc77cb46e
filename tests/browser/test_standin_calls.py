"""Generated calls, right and wrong, of everything that the stand-in offers, against real torch.

`python tests/browser/test_standin_calls.py SEED COUNT` lists the disagreements of another draw.
With `cuda` after those, the tensors are on a GPU.
"""

import collections
import random
import re
import sys
import warnings

# Names, then right ways to call them. A name is tried as a function and as a method, in place too.
USES = """
neg negative abs absolute square relu sign floor ceil round trunc exp exp2 expm1 log log2 log10: a
log1p sqrt rsqrt reciprocal sin cos tanh sigmoid erf isnan isinf isfinite logical_not: a
numel is_floating_point is_complex nelement dim ndimension element_size storage_offset tolist: a
is_contiguous contiguous clone detach cpu float double half bfloat16 long int short bool byte: a
char t ravel atleast_1d zero nonzero __neg__ __pos__ __abs__ size stride squeeze flatten: a
bitwise_not __invert__: i | m
item: s
add sub subtract: a; b | a; 2 | a; v; alpha=2 | i; i; alpha=2
mul multiply true_divide div divide pow floor_divide remainder eq ne not_equal lt less: a; b | i; 2
le less_equal gt greater ge greater_equal result_type: a; b | a; 2
maximum minimum max min logical_and logical_or logical_xor equal type_as view_as reshape_as: a; b
expand_as copy: a; b
div divide: a; b; rounding_mode='floor'
bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift: i; i | i; 1
__add__ __radd__ __iadd__ __sub__ __rsub__ __isub__ __mul__ __rmul__ __imul__: a; b | a; 2
__truediv__ __rtruediv__ __itruediv__ __floordiv__ __rfloordiv__ __ifloordiv__: a; b | a; 2
__mod__ __rmod__ __imod__ __pow__ __rpow__ __ipow__: a; b | a; 2
__eq__ __ne__ __lt__ __le__ __gt__ __ge__: a; b | a; 2
__and__ __rand__ __iand__ __or__ __ror__ __ior__ __xor__ __rxor__ __ixor__: i; 1 | m; m
__lshift__ __rlshift__ __ilshift__ __rshift__ __rrshift__ __irshift__: i; 1
add mul maximum: a; b; out=c.new_zeros(4, 6)
addcmul addcdiv: a; b; v; value=2
lerp: a; b; 0.5 | a; b; b
where: m; a; b | m; a; 0.0 | a; m; b
masked_fill: a; m; 2
clamp clip: a; -1; 1 | a; min=0 | a; b; b
clamp_min clamp_max fill: a; 0.5
nan_to_num: a | a; nan=1.0; posinf=2.0
sum mean prod: a | a; 1 | a; dim=0; keepdim=True | a; 1; dtype=torch.float64
sum mean amax amin logsumexp var std all any count_nonzero squeeze flip: c; (0, 2) | a; 1
var std: a | a; 1; keepdim=True | a; dim=1; correction=0 | a; 1; unbiased=False
norm: a | a; 1; 1 | a; dim=1; keepdim=True
amax amin max min argmax argmin all any: a | a; 1 | a; dim=0; keepdim=True
softmax log_softmax cumsum: a; 1 | a; dim=-1; dtype=torch.float64
sort argsort: v | a; dim=0; descending=True; stable=True
topk: a; 2 | a; 2; dim=0; largest=False
bincount: i | i; minlength=6
searchsorted: i.sort().values; i | i.sort().values; i; right=True
matmul mm __matmul__: a; b.T
matmul mv: a; v
matmul bmm: c; c.mT
dot outer: v; v
addmm: v; a.T; b | v; a.T; b; beta=2; alpha=3
addmv: v[:4]; a; v
baddbmm: s; c; c.mT
einsum: 'ij,kj->ik'; a; b
empty zeros ones rand randn: 2; 3 | (2, 3); dtype=torch.float16; device='cpu'
full: (2, 3); 1.5 | (2,); 1; dtype=torch.int32
empty_like zeros_like ones_like rand_like randn_like: a | a; dtype=torch.float16
full_like: a; 2
new_empty new_zeros new_ones: a; (2, 3) | a; 2; 3; dtype=torch.int32
new_full: a; (2,); 3
new_tensor: a; [1, 2]
tensor as_tensor: [1, 2] | 2.5; dtype=torch.float16
randint: 5; (3,) | 1; 5; (3,); dtype=torch.int32
randperm eye: 3 | 3; dtype=torch.int32
normal uniform: a | a; 0; 2
empty_strided: (2, 3); (1, 2)
arange: 5 | 1; 7; 2 | 0; 2; step=0.5 | 4; dtype=torch.int32
linspace: 0; 1; 5 | 0; 1; steps=3
to type: a; torch.float16
to: a; 'cpu'; torch.int32 | a; i | a; dtype=torch.float64; copy=True
view reshape: a; 3; 8 | a; (2, -1)
view: a; torch.int32
as_strided: a; (2, 2); (7, 2); 1
flatten: c; 1; 2 | c; start_dim=1
unflatten: a; 1; (2, 3)
permute: c; (2, 0, 1) | c; 2; 0; 1
transpose swapaxes movedim moveaxis select: c; 0; 1
unsqueeze unbind size stride tril triu: a; 1
expand broadcast_to repeat tile: v; (3, 6) | v; 2; 6
split chunk: a; 2 | a; 2; dim=1
split: a; [1, 3]
narrow: a; 1; 2; 3
cat concat concatenate stack: [a, b] | (a, b); dim=1
gather: a; 0; i[None]
index_select: a; 1; i
masked_select: a; m
scatter_add: a; 0; i[None]; b
index_add: a; 0; i; b[:3]
repeat_interleave: a; 2 | a; 2; dim=0 | i; i
nonzero: m; as_tuple=True
roll: a; 1 | a; 1; dims=1
isclose allclose: a; b | a; b; rtol=0.5; atol=1.0
__getitem__: a; 1 | a; i | a; (1, 2)
__setitem__: a; 1; 2.5 | a; i; v | a; m; 0
requires_grad: a | a; False
broadcast_shapes: (2, 1); (3,)
promote_types: torch.int32; torch.float16
testing.assert_close: a; a | a; b; rtol=1.0; atol=9.0
F.relu F.sigmoid F.tanh F.silu F.gelu F.leaky_relu: a
F.gelu: a; approximate='tanh'
F.leaky_relu: a; negative_slope=0.5
F.softmax F.log_softmax: a; dim=1 | a; 0; dtype=torch.float64
F.linear: a; b | a; b; bias=v[:4]
F.embedding: i; a
F.conv1d: c; c | c; c[..., :2]; v[:2]; 2; padding=1 | c; a.view(3, 1, 8); padding=3; groups=3
F.conv2d: c[None]; c[None] | c[None]; b.view(2, 2, 2, 3); bias=v[:2]; stride=(1, 2); padding=1
F.max_pool2d: c[None]; 2 | c[None]; 3; stride=2; padding=1
F.grid_sample: c[None]; b.view(1, 4, 3, 2) / 4; align_corners=False
F.layer_norm: a; (6,) | a; (6,); v; v; eps=0.1
F.rms_norm: a; (6,) | a; (6,); weight=v; eps=0.1
F.group_norm: c; 3 | a; 2; v; v; eps=0.1
F.nll_loss F.cross_entropy: a[:3]; i | a[:3]; i; ignore_index=3; reduction='sum'
F.scaled_dot_product_attention: c; c; c | c; c; c; is_causal=True; scale=0.5
F.scaled_dot_product_attention: c; c; c; attn_mask=m[:3, :3]
F.pad: a; (1, 2) | a; (1, 2); mode='constant'; value=2.0
F.one_hot: i | i; num_classes=5
"""
# What these return is an address, a device's own, or a setting. `test_standin.py` has most of them.
NOT_CALLED = """data_ptr untyped_storage get_device cuda numpy from_numpy finfo iinfo no_grad
    inference_mode autograd.no_grad set_default_dtype set_default_device set_printoptions
    set_num_threads set_float32_matmul_precision use_deterministic_algorithms"""
OTHERS = """a; v; c; i; m; s; n; a[:0]; a.T; i[None]; 0; 1; -1; 2; 3; -4; 7; 0.5; 2.0; -1e30; True
    False; None; 'tanh'; (0, 1); (1,); [2, 3]; (); (1, 1); (2.0, 3); [a, v]; [a, i]; []; torch.int32
    torch.float16; np.int64(1); np.float32(0.5); np.ones(6); float('-inf'); range(2); v.shape
    torch.float8_e5m2; torch.channels_last"""
CASTS = ("half", "bfloat16", "double", "int", "long", "byte", "char", "bool", "float")
KEYWORDS = """dim axis keepdim keepdims dtype out alpha other input size shape device inplace eps
    requires_grad min unknown"""
SHAPES = {"a": (4, 6), "b": (4, 6), "v": (6,), "c": (2, 3, 4), "s": ()}
UNPREDICTABLE = ("empty", "rand", "normal_", "uniform_")
NUMBERED_GPU = re.compile(r"(device=|\.to\()(-?\d+[,)]|np\.int|n\b)")  # which CPU torch lacks
# With a bad index, these end the process's use of the GPU.
ASSERTS_ON_A_GPU = re.compile("item__|gather|scatter|index|embed|nll|entropy|one_hot|interleave")
OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
OPERATORS |= {"pow": "**", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>"}
OPERATORS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "matmul": "@"}


def split(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";")]


def offered():
    from triton_katas.browser.standin.registry import PROVIDED

    return {name for name, value in PROVIDED.items() if hasattr(value, "__wrapped__")}


def right_calls():
    names = offered()
    for line in USES.strip().splitlines():
        words, _, uses = line.partition(": ")
        for word in words.replace("F.", "nn.functional.").split():
            for name in (word, f"Tensor.{word}", f"Tensor.{word}_"):
                if name in names:
                    yield from ((name, split(use)) for use in uses.split("|"))


def is_keyword(argument):
    return argument.partition("=")[0].isidentifier() and "=" in argument


def all_cast(arguments, cast):
    return [f"{each}.{cast}()" if each in SHAPES else each for each in arguments]


def slipped(rng, name, arguments):
    """Return the arguments with one change, which may or may not be a mistake."""
    is_method, is_operator = name.startswith("Tensor."), name.endswith("__")
    changed, place = list(arguments), rng.randrange(len(arguments))
    key, equals, value = changed[place].rpartition("=")
    cast, other = rng.choice(CASTS), rng.choice(split(OTHERS))
    kind = rng.randrange(6 if is_operator else 10)
    if kind == 0:
        return all_cast(arguments, cast)
    if kind in (1, 2) and value in (*SHAPES, "i", "m", "i[None]"):
        changed[place] = f"{key}{equals}{value}.{cast}()"
    elif kind < 6:
        is_self = is_method and place == 0
        changed[place] = key + equals + (rng.choice(split(OTHERS)[:10]) if is_self else other)
    elif kind == 6 and (place or not is_method) and len(changed) > 1:
        del changed[place]
    elif kind == 7:
        changed = [each.rpartition("=")[2] for each in arguments]
        changed += [other] * (changed == arguments)
    else:
        keyword = rng.choice(KEYWORDS.split())
        last = changed.pop() if kind == 8 and len(changed) > 1 else other
        changed = [each for each in changed if not each.startswith(f"{keyword}=")]
        changed.append(f"{keyword}={last.rpartition('=')[2]}")
    return sorted(changed, key=is_keyword)


def written(name, arguments):
    """Return the call as a user would write it."""
    owner, _, last = name.rpartition(".")
    if owner != "Tensor":
        return f"torch.{name}({', '.join(arguments)})".replace("torch.nn.functional", "F")
    this, *rest = arguments
    if last.endswith("__") and (symbol := OPERATORS.get(last[2:-2])):
        return f"{this} {symbol} {rest[0]}"
    if last.startswith("__r") and (symbol := OPERATORS.get(last[3:-2])):
        return f"({rest[0]}) {symbol} {this}"
    if last.startswith("__i") and last[3:-2] in OPERATORS:
        return f"operator.{last}({this}, {rest[0]})"
    if last == "__setitem__":
        return f"assign({', '.join(arguments)})"
    return f"{this}.{last}({', '.join(rest)})"


def with_keywords(name, arguments):
    """Use each keyword in the operator's schema, since the type stubs lack or misname some."""
    import torch

    operator = getattr(torch.ops.aten, name.rpartition(".")[2], None)
    schemas = [getattr(operator, each)._schema for each in operator.overloads()] if operator else []
    known = {each.name: each for schema in schemas for each in schema.arguments}
    placed = [each for each in arguments if not is_keyword(each)]
    named = arguments[len(placed) :]
    taken = {"from", *(each.partition("=")[0] for each in named)}
    for keyword in sorted({*known, "input", "tensor"} - taken):
        if keyword == "out" or (keyword in known and known[keyword].has_default_value()):
            yield [*arguments, f"{keyword}={known[keyword].default_value!r}"]
        if len(placed) > name.startswith("Tensor."):
            yield [*placed[:-1], f"{keyword}={placed[-1]}", *named]


def generated(seed, count):
    """Return every right call, a sweep of keywords, and `count` calls with a random change."""
    rng, right = random.Random(seed), list(right_calls())
    calls = {written(*call): call[0] for call in right}
    for name, arguments in dict(right).items():
        if not name.endswith("__"):
            calls |= {written(name, each): name for each in with_keywords(name, arguments)}
    calls = {call: name for call, name in calls.items() if not NUMBERED_GPU.search(call)}
    wanted = len(calls) + count
    while len(calls) < wanted:
        name, arguments = rng.choice(right)
        if rng.random() < 0.25:
            arguments = all_cast(arguments, rng.choice(CASTS[:3]))
        call = written(name, slipped(rng, name, arguments))
        if not NUMBERED_GPU.search(call):
            calls.setdefault(call, name)
    return calls


def assign(tensor, index, value):
    tensor[index] = value
    return tensor


def outcome(torch, code, arrays, device):
    import operator

    import numpy as np

    from triton_katas.interpreter import Unavailable

    names = {"torch": torch, "F": torch.nn.functional, "np": np, "operator": operator}
    for name in arrays.keys() & code.co_names:
        names[name] = torch.from_numpy(arrays[name].copy()).to(device)
    try:
        return described(eval(code, names | {"assign": assign}))
    except (Exception, Unavailable) as error:
        return error


def described(result):
    """Return the dtypes and shapes of a result, and its values."""
    if isinstance(result, tuple | list):
        parts = [described(part) for part in result]
        return [kind for kind, _ in parts], [value for _, values in parts for value in values]
    if hasattr(result, "data_ptr"):
        return (str(result.dtype), tuple(result.shape)), result.reshape(-1).tolist()
    if isinstance(result, int | float):
        return type(result).__name__, [result]
    return str(result), []


def compared(call, real, ours):
    """Return how the two outcomes relate."""
    import numpy as np

    from triton_katas.interpreter import Unavailable

    refused = isinstance(real, Exception)
    if isinstance(ours, Unavailable):
        return "unavailable, and torch refuses" if refused else "unavailable, and torch accepts"
    if refused != isinstance(ours, Exception):
        return "WRONGLY ACCEPTED" if refused else "WRONGLY REFUSED"
    if refused:  # torch's versions differ in which `RuntimeError` is a `NotImplementedError`
        kinds = {RuntimeError if isinstance(e, RuntimeError) else type(e) for e in (real, ours)}
        return "both refuse" if len(kinds) == 1 else "OTHER EXCEPTION"
    if real[0] != ours[0]:
        return "OTHER DTYPE OR SHAPE"
    if any(word in call for word in UNPREDICTABLE):
        return "both accept"
    if "topk" in call:  # which of two equal elements it picks is open
        real, ours = ((kind, values[: len(values) // 2]) for kind, values in (real, ours))
    tolerance = 3e-2 if re.search("float16|half", call) else 1e-4
    values = (np.array(result[1], float) for result in (real, ours))
    return "both accept" if np.allclose(*values, tolerance, tolerance, True) else "OTHER VALUES"


def survey(seed, count, device="cpu"):
    """Return, for each way in which outcomes can relate, the calls and what each side did."""
    import numpy as np
    import torch

    from triton_katas.browser import standin
    from triton_katas.browser.torch_facts import describe_torch

    standin.learn(describe_torch())
    both, rng = (torch, standin.assemble()["torch"]), np.random.default_rng(0)
    # Whole parts of 1 to 4, so that a cast to an integer is defined and gives no zero to divide by.
    arrays = {name: np.array(rng.uniform(1, 5, shape), "f") for name, shape in SHAPES.items()}
    arrays["b"] *= rng.choice([-1, 1], SHAPES["b"])
    arrays |= {"i": np.array([3, 0, 2]), "m": arrays["a"] > 2, "n": np.array(1)}
    found = collections.defaultdict(list)
    warnings.simplefilter("ignore")
    for call, name in generated(seed, count).items():
        code = compile(call, "<call>", "eval")
        risky = device != "cpu" and ASSERTS_ON_A_GPU.search(name)
        if risky and isinstance(outcome(torch, code, arrays, "cpu"), IndexError | RuntimeError):
            continue
        real, ours = (outcome(library, code, arrays, device) for library in both)
        shown = f"{call}  torch: {real!r:.110}  ours: {ours!r:.70}"
        found[compared(call, real, ours)].append((name, shown))
    return dict(found)


def uncalled():
    called = {name for name, _ in right_calls()}
    return sorted({name.removeprefix("Tensor.") for name in offered() - called})


def test_everything_offered_is_called():
    assert uncalled() == sorted(NOT_CALLED.split())


def test_generated_calls_get_the_same_result_or_the_same_refusal(in_child):
    found = in_child(survey, 0, 3000)
    assert {kind: calls for kind, calls in found.items() if kind.isupper()} == {}
    # Calling everything unavailable would be no agreement.
    assert len(found["both accept"]) > 10 * len(found["unavailable, and torch accepts"])
    assert len(found["both refuse"]) > 5 * len(found["unavailable, and torch refuses"])


if __name__ == "__main__":
    surveyed = sorted(survey(*map(int, sys.argv[1:3]), *sys.argv[3:]).items())
    for kind, calls in surveyed:
        for _, shown in sorted(calls) if kind.isupper() else ():
            print(f"{kind}: {shown}")
    print({kind: len(calls) for kind, calls in surveyed})
