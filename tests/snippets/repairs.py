"""Lets a test run a solution in Triton's own interpreter, where that is able to."""


def repair_if_needed():
    """The interpreter of 3.6 cannot loop, and that of 3.9 refuses some masks."""
    import triton

    from triton_katas import interpreter

    if triton.knobs.runtime.interpret and not triton.__version__.startswith("3.7."):
        interpreter.install()
