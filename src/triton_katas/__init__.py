"""Triton GPU-kernel problems on which nothing is claimed that was not run."""
