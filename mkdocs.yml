site_name: blicket
site_description: Bayesian models of how people learn causes
use_directory_urls: false # so that the built site opens from a folder, without a server
strict: true

theme:
  name: readthedocs
  highlightjs: false # it would come from the network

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
  - Your data: [studies.md, responses.md, statistics.md, fitting.md, comparing.md]
  - Your next study: [designing.md, open-question.md, export.md]
  - Models: [models.md, samplers.md, exploration.md, extended.md, own-model.md, agents.md]
  - The papers: [papers/lucas2014.md, papers/lucas_griffiths2010.md, papers/gweon2010.md]
  - Reference: [api.md, limits.md, benchmarks.md]
