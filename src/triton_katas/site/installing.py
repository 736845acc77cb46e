"""The commands that install the package, from whatever this site can offer."""

import os
import shlex
from html import escape

from triton_katas import catalog
from triton_katas.site import wheel

REPO_URL_VARIABLE = "KATAS_REPO_URL"


def steps(pins: str) -> str:
    """Return them as HTML, for a page one folder below the site's root."""
    site = os.environ.get(wheel.SITE_URL_VARIABLE, "").rstrip("/")
    repository = os.environ.get(REPO_URL_VARIABLE, "").rstrip("/")
    link = f'<a href="{escape(repository)}">the repository</a>'
    if (path := wheel.path(catalog.root())) is None:
        if repository:
            intro, source = f"Install it from {link}, which needs git:", f"git+{repository}"
        else:
            intro, source = "This copy of the site has no wheel. In a clone of the repository:", "."
    else:
        download = f'<a href="../{path}" download>this site\'s wheel</a>'
        if site:
            intro, source = f"Install {download}:", f"{site}/{path}"
        else:  # until install.js puts in the address that the browser is at
            intro = f"Install {download}<span data-download>, once you have downloaded it</span>:"
            source = f"./{path.rpartition('/')[2]}"
    ending = f"<p>To change a problem or build the site, clone {link}.</p>" if repository else ""
    return (
        f'<div class="k-install"><p>The package is not on PyPI. {intro}</p>'
        '<div class="highlight"><pre><code>python3 -m venv .venv &amp;&amp; . .venv/bin/activate\n'
        f"pip install <span data-source>{escape(shlex.quote(source))}</span> {escape(pins)}\n"
        f"katas list\n</code></pre></div>{ending}</div>"
    )
