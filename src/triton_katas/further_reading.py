"""Which part of the guides explains a finding. Needs only the standard library."""

# Anchor in the error index: pieces of the messages that it explains, in Triton's words and in
# ours. The anchors are URLs that people keep, so they never change.
ERRORS = {
    "no-driver": ("0 active drivers",),
    "not-in-a-file": ("should be defined in a Python file",),
    "no-grid": ("outside of the scope of a kernel",),
    "grid-not-a-tuple": ("object of type 'int' has no len()", "the grid must be a tuple"),
    "missing-argument": ("dynamic_func() ", "missing a required argument"),
    "unknown-keyword": ("was specified but unrecognised",),
    "cpu-tensor": ("cannot be accessed from Triton", "is a CPU tensor"),
    "power-of-2": ("must be a power of 2",),
    "not-constexpr": ("must be of type tl.constexpr", "must have type `constexpr[int]`"),
    "block-too-large": ("exceeds triton maximum tensor numel",),
    "incompatible-dimensions": ("Cannot make_shape_compatible", "Cannot broadcast"),
    "pointer-not-a-block": ("cannot be block type if pointer argument is not a block",),
    "float-offset": ("invalid operands of type pointer",),
    "math-dtype": ("Expected dtype ['fp32', 'fp64']",),
    "dot-too-small": ("Input shapes should have",),
    "dot-dtypes": ("Both operands must be same dtype",),
    "loop-carried": ("Loop-carried variable", "Loop carried variable"),
    "global-variable": ("Cannot access global variable",),
    "not-defined": ("is not defined", "cannot access local variable"),
    "tensor-index": ("unsupported tensor index", "__setitem__ is not supported"),
    "not-iterable": ("'int' object is not iterable",),
    "if-on-a-block": ("Boolean value of Tensor with more than one value",),
    "unsupported-syntax": ("unsupported AST node type",),
    "no-attribute": ("module 'triton.language' has no", "module 'triton.language.math' has no"),
    "shared-memory": ("out of resource: shared memory",),
    "grid-limit": ("[CUDA]: invalid argument",),
    "illegal-memory-access": ("an illegal memory access",),
}

# Finding code: where it is explained, whatever its message.
CODES = {
    "out-of-bounds": "guides/errors/#illegal-memory-access",
    "shared-memory": "guides/errors/#shared-memory",
    "grid-limit": "guides/errors/#grid-limit",
    "race": "guides/debugging/#races",
    "autotune-atomics": "guides/debugging/#autotune",
    "python-and": "guides/debugging/#python-and",
    "masked-undefined": "guides/debugging/#masked-lanes",
    "tf32": "guides/allclose/#tf32",
    "tf32-tolerance": "guides/allclose/#tf32",
}


def link(code: str, message: str) -> str | None:
    """Return the URL, relative to the site's root, that explains a finding, if there is one."""
    if code in CODES:
        return CODES[code]
    for anchor, pieces in ERRORS.items():
        if any(piece in message for piece in pieces):
            return f"guides/errors/#{anchor}"
    return None
