"""The tie to MkDocs. Under `serve`, an edit to this package has it imported anew.

So this module, which stays, holds on to nothing else of the package.
"""

import gc
import importlib
import sys
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
_OBJECTS_A_COLLECTION = 100_000  # a build keeps many syntax trees, which each full one would walk
_serving = False
_build: Any
_imported: dict[Path, bytes] = {}


def on_startup(command: str, dirty: bool) -> None:
    """Note whether there will be more than one build."""
    global _serving
    _serving = command == "serve"
    gc.set_threshold(_OBJECTS_A_COLLECTION)


def on_config(config: Any) -> None:
    """Begin a build, with the package as it is on disk."""
    global _build, _imported
    sources = {file: file.read_bytes() for file in _PACKAGE.rglob("*.py")}
    if _imported and sources != _imported:
        if runner := sys.modules.get(f"{_PACKAGE.name}.runner"):
            runner.stop_servers()
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE.name]:
            del sys.modules[name]
        sys.path.insert(0, str(_PACKAGE.parent))  # MkDocs undid what led to this copy
    _imported = sources
    config.watch.append(str(_PACKAGE))
    _build = importlib.import_module(".build", __package__).Build(config, _serving)


def _passed_on(event: str) -> Any:
    return lambda *args, **keywords: getattr(_build, event)(*args, **keywords)


on_files = _passed_on("on_files")
on_page_markdown = _passed_on("on_page_markdown")
on_page_content = _passed_on("on_page_content")
on_post_page = _passed_on("on_post_page")
on_post_build = _passed_on("on_post_build")
