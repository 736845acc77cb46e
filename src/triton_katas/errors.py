"""The error that users are meant to read."""


class KatasError(Exception):
    """Bad input or a broken problem. The message names the cause and needs no traceback."""
