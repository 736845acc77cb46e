"""The part of a compiled kernel's cache key that stands for Triton itself."""

from triton.runtime.cache import triton_key


def work_out() -> None:
    """Hash Triton's own files, hundreds of megabytes, as a process's first compile would."""
    triton_key()
