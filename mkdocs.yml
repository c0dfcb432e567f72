site_name: blicket
site_description: Bayesian models of how people learn causes
use_directory_urls: false # so that the built site opens from a folder, without a server
strict: true

theme:
  name: readthedocs
  highlightjs: false # it would come from the network

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source

markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

validation:
  omitted_files: warn
  anchors: warn

nav:
  - index.md
  - tutorial.md
  - page.md
  - report.md
  - Your data: [studies.md, responses.md, saved-files.md, statistics.md, fitting.md, comparing.md]
  - Your next study: [designing.md, open-question.md, export.md, online.md]
  - Other tasks: [classics.md, ordered.md, contingency.md]
  - Models: [models.md, samplers.md, exploration.md, extended.md, own-model.md, extending.md, agents.md]
  - The papers:
      - papers/scores.md
      - papers/lucas2014.md
      - papers/lucas_griffiths2010.md
      - papers/gweon2010.md
      - papers/hayes2019.md
      - papers/lewis2018.md
  - Reference: [api.md, limits.md, benchmarks.md]
