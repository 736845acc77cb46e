"""MkDocs loads hooks by path. Ours are in the package: this checkout's, else the installed one."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from triton_katas.site.hooks import *  # noqa: F403
