"""Lists what mkdocstrings documents, so that a new problem's launcher needs no entry."""

from triton_katas import catalog
from triton_katas.site import course


def launchers() -> str:
    """Return the Markdown that documents every launcher, by track."""
    parts = []
    for track, members in course.tracks(catalog.problems()).items():
        parts.append(f"## {track}")
        for problem in members:
            slug = problem.slug
            parts.append(
                f"::: {slug}.solution.{slug}\n"
                "    options: {heading_level: 3, show_root_full_path: false}\n\n"
                f"From [{problem.title}](../problems/{slug}.md#before-you-copy)."
            )
    return "\n\n".join(parts)
