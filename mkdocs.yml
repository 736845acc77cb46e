# The navigation, and the style sheets and scripts in docs/assets/, are discovered by the hooks.
site_name: Triton Katas
site_description: Triton GPU-kernel problems on which nothing is claimed that was not run.
site_url: !ENV [KATAS_SITE_URL, ""]
repo_url: !ENV KATAS_REPO_URL
edit_uri: ""
copyright: Code and text are under the MIT licence.

hooks: [overrides/hooks.py]
watch: [examples, snippets, overrides]

theme:
  name: material
  custom_dir: overrides
  font: false
  logo: assets/logo.svg
  favicon: assets/logo.svg
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - navigation.tabs.sticky
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: { icon: material/weather-sunny, name: Switch to light mode }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search:
      separator: '[\s\-,:;!=\[\]()<>"`''/]+|\.(?!\d)'
  - markdown-exec:
      ansi: "off"
      languages: [python]
  - mkdocstrings:
      handlers:
        python:
          paths: [src, snippets]
          options:
            allow_inspection: false
            annotations_path: source
            docstring_section_style: list
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - admonition
  - attr_list
  - def_list
  - md_in_html
  - tables
  - toc: { title: On this page, permalink: "#", permalink_title: Link to this, toc_depth: 3 }
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.snippets: { base_path: [!relative $config_dir], check_paths: true }
  - pymdownx.superfences
