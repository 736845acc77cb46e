"""The editor on problem pages, as far as the build is concerned.

`runtime` fetches the pinned packages, `bundle` packs the Python that runs on them, and `page` puts
both into the site. The scripts are in `docs/assets/editor/`.
"""
