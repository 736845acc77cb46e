"""The guides' executed examples: scripts in `examples/` that a page includes with one line.

The build runs each as it declares, and shows the code, the output and where it ran. What needs a
GPU is run if there is one, and otherwise shown from the record that `katas record` wrote.
"""

from triton_katas.site.examples.pages import expand, forget, prepare
from triton_katas.site.examples.recorded import record

__all__ = ["expand", "forget", "prepare", "record"]
