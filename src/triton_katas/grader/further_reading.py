"""Which part of the guides explains a finding."""

import re

from triton_katas.errors import Code

# Anchor in the error index: pieces of the errors that it explains, as the compiler, the interpreter
# and this package word them. The site's search gets the same table. The anchors are URLs that
# people keep, so they never change.
ERRORS = {
    "no-driver": ("0 active drivers",),
    "no-c-compiler": (
        "Failed to find C compiler",
        "Python.h: No such file",
        "include file 'Python.h' not found",
        "'-O3', '-shared', '-fPIC'",
    ),
    "not-in-a-file": ("should be defined in a Python file", "could not get source code"),
    "no-grid": ("outside of the scope of a kernel",),
    "forgot-jit": ("Did you forget to add @triton.jit", "'function' object is not subscriptable"),
    "grid-not-a-tuple": (
        "object of type 'int' has no len()",
        "the grid must be a tuple",
        "'float' object cannot be interpreted as an integer",
    ),
    "missing-argument": (
        "required positional argument",
        "missing a required argument",
        "multiple values for argument",
        "too many positional arguments",
        "dynamic_func() takes",
    ),
    "unknown-keyword": ("was specified but unrecognised",),
    "argument-type": (
        "failed to specialize argument of type",
        "a kernel cannot take",
        "of type <class 'numpy.",
        "'numpy.ndarray' object has no attribute 'type'",
    ),
    "num-warps": ("num_warps must be a power of 2",),
    "conflicting-meta-parameters": (
        "Conflicting meta-parameters",
        "run() got multiple values for keyword argument",
    ),
    "cpu-tensor": ("cannot be accessed from Triton",),
    "out-of-bounds": ("outside, and there is no mask", "outside although the mask is on"),
    "other-without-mask": ("`other` cannot be provided without `mask`",),
    "mask-not-boolean": ("Mask must have boolean scalar type",),
    "not-a-pointer": ("Unsupported ptr type",),
    "pointer-as-value": ("cannot add pointers together", "cannot cast pointer"),
    "pointer-shape": ("Expected pointer argument to have shape",),
    "none-argument": (
        "'NoneType' object has no attribute 'type'",
        "'NoneType' object has no attribute 'dtype'",
        "cannot convert None of type",
    ),
    "descriptor-alignment": ("must be 16-byte aligned", "at least 16 bytes in the last dimension"),
    "power-of-2": ("arange's range must be a power of 2", "Shape element 0 must be a power of 2"),
    "not-constexpr": ("must be of type tl.constexpr", "must have type `constexpr[int]`"),
    "block-too-large": ("exceeds triton maximum tensor numel",),
    "incompatible-dimensions": ("Cannot make_shape_compatible", "Cannot broadcast"),
    "pointer-not-a-block": ("cannot be block type if pointer argument is not a block",),
    "invalid-axis": ("invalid axis 1. Expected", "axis 1 out of bounds for shape"),
    "reshape": ("cannot change total number of elements",),
    "reduction-dimensions": ("must have equal reduction dimensions", "not compatible for matmul"),
    "dot-rank": ("must have equal ranks", "Both inputs must be either 2D or 3D"),
    "dot-accumulator": ("accumulator shape is incompatible", "acc.type.element_ty == out_dtype"),
    "dot-too-small": ("Input shapes should have",),
    "float-offset": ("invalid operands of type pointer",),
    "integer-operator": (
        "unexpected type fp32",
        "unexpected type bf16",
        "invalid operands of type triton.language.float32",
    ),
    "math-dtype": ("Expected dtype ['fp32', 'fp64']",),
    "dot-dtypes": (
        "Both operands must be same dtype",
        "Unsupported lhs dtype",
        "Unsupported rhs dtype",
    ),
    "loop-carried": ("Loop-carried variable",),
    "branch-types": (
        "Mismatched type for",
        "block redefines it as",
        "Ternary expression with dynamic condition",
        "Return type mismatch",
        "Inconsistent return types",
    ),
    "loop-bounds": (
        "For loop bounds and step must all be",
        "bound must be a scalar",
        "used as tl.static_range",
    ),
    "constant-has-no-to": (
        "'int' object has no attribute 'to'",
        "'float' object has no attribute 'to'",
        "'constexpr' object has no attribute 'to'",
    ),
    "fp8-architecture": ("not supported in this architecture", "is not supported on CUDA arch"),
    "parsing": ("error encountered during parsing",),
    "global-variable": ("Cannot access global variable",),
    "not-defined": ("is not defined", "cannot access local variable"),
    "tensor-index": (
        "unsupported tensor index",
        "__setitem__ is not supported",
        "'tensor' object does not support item assignment",
    ),
    "not-iterable": ("'int' object is not iterable",),
    "if-on-a-block": ("Boolean value of Tensor with more than one value",),
    "chained-comparison": ("simultaneous multiple comparison",),
    "unsupported-syntax": (
        "unsupported AST node type",
        "object has no attribute 'func'",
        "Only `range` and `static_range` iterators",
    ),
    "return-in-loop": (
        "Cannot have `return` statements inside",
        "loop body should only have one block",
    ),
    "plain-function": ("Unsupported function referenced", "must be Tensor, not tensor"),
    "python-number": ("real number, not 'tensor'",),
    "torch-method": (
        "'tensor' object has no attribute",
        "unsupported operand type(s) for ** or pow(): 'tensor'",
        "unsupported operand type(s) for **: 'tensor'",
        "unsupported operand type(s) for @: 'tensor'",
        "'MatMult' object has no attribute",
        "'torch.dtype' object has no attribute",
        "object of type 'tensor' has no len()",
    ),
    "unexpected-keyword": ("got an unexpected keyword argument",),
    "no-attribute": ("module 'triton.language' has no", "module 'triton.language.math' has no"),
    "shared-memory": ("out of resource",),
    "grid-limit": ("[CUDA]: invalid argument",),
    "illegal-memory-access": ("an illegal memory access",),
}

# Finding code: where it is explained, whatever its message.
CODES = {
    Code.CPU_TENSOR: "guides/errors/#cpu-tensor",
    Code.OUT_OF_BOUNDS: "guides/errors/#out-of-bounds",
    Code.SHARED_MEMORY: "guides/errors/#shared-memory",
    Code.GRID_LIMIT: "guides/errors/#grid-limit",
    Code.RACE: "guides/debugging/#races",
    Code.MISSING_BARRIER: "guides/debugging/#barriers",
    Code.UNDEFINED: "guides/debugging/#undefined",
    Code.AUTOTUNE_ATOMICS: "guides/debugging/#autotune",
    Code.CONFIG_DEPENDENT: "guides/debugging/#autotune",
    Code.PYTHON_AND: "guides/debugging/#python-and",
    Code.MASKED_UNDEFINED: "guides/debugging/#masked-lanes",
    Code.WASTEFUL: "reference/cost/#the-wasteful-warning",
    Code.OVER_PAR: "reference/cost/#the-counts",
    Code.TF32: "guides/allclose/#tf32",
    Code.TF32_TOLERANCE: "guides/allclose/#tf32",
}

# Finding code: where to look, if the error index does not have its message.
OTHERWISE = {
    Code.COMPILE_ERROR: "guides/errors/",
    Code.CRASH: "guides/debugging/#shrink-it-then-print",
    Code.WRONG_VALUES: "guides/debugging/#map",
    Code.WRONG_GRADIENT: "guides/debugging/#map",
    Code.UNWRITTEN_OUTPUT: "guides/programming-model/",
    Code.RUN_FALSE: "guides/allclose/#tolerance",
    Code.RUN_FALSE_ELSEWHERE: "guides/allclose/#tolerance",
    Code.VACUOUS_CHECK: "guides/allclose/#when-passing-proves-nothing",
    Code.NOT_TIMED: "guides/debugging/#it-says-nothing-about-speed",
    Code.MISSING_ERROR: "reference/launchers/",
    Code.STRIDES: "reference/launchers/",
    Code.TIMEOUT: "reference/check/#limits",
}
_EVERY_CODE = "reference/check/#findings"


def link(code: Code, message: str) -> str:
    """Return the URL, relative to the site's root, that explains a finding."""
    if code in CODES:
        return CODES[code]
    if anchor := entry(message):
        return f"guides/errors/#{anchor}"
    return OTHERWISE.get(code, _EVERY_CODE)


def entry(message: str) -> str | None:
    """Return the anchor of the entry that explains an error or a whole traceback, if one does.

    The piece that ends last wins, since a traceback quotes code before it gives its reason.
    """
    text = letters(message)
    found = [
        (text.rindex(piece) + len(piece), len(piece), anchor)
        for anchor, pieces in ERRORS.items()
        for piece in map(letters, pieces)
        if piece in text
    ]
    return max(found)[2] if found else None


def letters(text: str) -> str:
    """Return what is compared of a message: case, numbers, quotes and line breaks vary."""
    return re.sub("[^A-Za-z]", "", text).lower()
