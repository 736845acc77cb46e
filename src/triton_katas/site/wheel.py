"""The package's own wheel, which a site that is built from a checkout offers."""

import importlib.util
import json
import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

from triton_katas.errors import KatasError

SITE_URL_VARIABLE = "KATAS_SITE_URL"

_NAME = "triton_katas"
_FOLDER = "wheel"


def path(root: Path) -> str | None:
    """Return where the site has its wheel. Only a checkout can make one, with hatchling."""
    project = root / "pyproject.toml"
    if not (project.is_file() and (root / "src" / _NAME).is_dir()):
        return None
    if importlib.util.find_spec("hatchling") is None:
        return None
    version = tomllib.loads(project.read_text(encoding="utf-8"))["project"]["version"]
    return f"{_FOLDER}/{_NAME}-{version}-py3-none-any.whl"


def files(root: Path) -> dict[str, bytes]:
    """Build the wheel, and return it by its path in the site; nothing if there can be none."""
    if (name := path(root)) is None:
        # Not a logged warning, which would fail a strict build.
        print("The site offers no wheel: that needs a checkout, and hatchling", file=sys.stderr)
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-P", "-m", "hatchling", "build", "-t", "wheel", "-d", scratch]
        built = subprocess.run(command, cwd=root, capture_output=True, text=True)
        wheel = Path(scratch, Path(name).name)
        if built.returncode or not wheel.is_file():
            raise KatasError(f"hatchling did not build {wheel.name}:\n{built.stderr[-1500:]}")
        return {name: wheel.read_bytes()}


def home_site(installed_in: Path) -> str | None:
    """Return the address of the site whose wheel was installed into this folder, if one's was.

    An installer notes the URL that it was given (PEP 610), so a site need not know its own.
    """
    for package in metadata.distributions(name=_NAME, path=[str(installed_in)]):
        url: str = json.loads(package.read_text("direct_url.json") or "{}").get("url", "")
        site, found, _ = url.rpartition(f"/{_FOLDER}/{_NAME}-")
        if found and site.startswith(("http://", "https://")):
            return site
    return None
