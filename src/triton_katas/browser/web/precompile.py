"""Run by `prepare.mjs` inside Pyodide."""

import importlib.util
import marshal
import re
import zipfile

_UNUSED = re.compile(r"/(tests|f2py|include|_examples|lib/pkgconfig)/|\.(pyi|pxd|a)$")


def precompile(source: str, target: str) -> None:
    """Copy a zip file with bytecode in place of its Python source, and without tests or headers."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if name.endswith("/") or (_UNUSED.search(name) and ".dist-info/" not in name):
                continue
            data = old.read(name)
            if name.endswith(".py"):
                code = compile(data, name, "exec", dont_inherit=True)
                header = importlib.util.MAGIC_NUMBER + bytes(12)
                name, data = f"{name}c", header + marshal.dumps(code)
            new.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
