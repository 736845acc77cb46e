"""An IR builder that builds nothing. Triton's code generator drives it, and checks as it goes."""

from typing import Any


class Anything:
    """A value, type, block or operation. Each of its methods returns another."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return Anything

    def get_type(self) -> "Anything":
        return _ONE_TYPE  # the generator compares its own types first

    def has_terminator(self) -> bool:
        return False

    def size(self) -> int:
        return 1


_ONE_TYPE = Anything()


class _Function(Anything):
    """A function, or a call of it. The generator counts its arguments and results."""

    def __init__(self, counts: tuple[int, int]) -> None:
        self._counts = counts

    def reset_type(self, counts: tuple[int, int]) -> None:
        self._counts = counts

    def get_num_args(self) -> int:
        return self._counts[0]

    def get_num_results(self) -> int:
        return self._counts[1]


class _Module(Anything):
    def __init__(self) -> None:
        self.functions: dict[str, _Function] = {}

    def has_function(self, name: str) -> bool:
        return name in self.functions

    def get_function(self, name: str) -> _Function:
        return self.functions[name]


class Builder(Anything):
    """Takes the place of `ir.builder`."""

    def create_module(self) -> _Module:
        return _Module()

    def create_split(self, _: Any) -> tuple[Anything, Anything]:
        return Anything(), Anything()

    def get_function_ty(self, arguments: list[Any], results: list[Any]) -> tuple[int, int]:
        return len(arguments), len(results)

    def get_or_insert_function(
        self, module: _Module, name: str, counts: tuple[int, int], *_: Any
    ) -> _Function:
        return module.functions.setdefault(name, _Function(counts))

    def call(self, function: _Function, arguments: list[Any]) -> _Function:
        return function
