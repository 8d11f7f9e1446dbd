site_name: unsmooth
site_dir: out/site
strict: true
exclude_docs: "*.py"

theme:
  name: mkdocs
  highlightjs: false # It would be loaded from another host.

markdown_extensions: [tables, pymdownx.superfences]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/pyg-model.md
      - tutorials/tables.md
      - tutorials/molecules.md
      - tutorials/edge-list.md
  - How to:
      - how-to/compare-methods.md
      - how-to/use-depth.md
      - how-to/split.md
      - how-to/screen.md
      - how-to/large-graphs.md
  - Background:
      - two-methods.md
      - papers.md
  - Reference:
      - commands.md
      - python.md
      - methods.md
      - input.md
      - columns.md
      - datasets.md
      - training.md
      - fit.md
      - predict.md
      - links.md
      - depth.md
      - diagnose.md
      - measures.md
      - sweeps.md
      - report.md
      - own-model.md
      - extending.md
      - speed.md
      - gpu.md
      - architecture.md
