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
  - page.md
  - responses.md
  - statistics.md
  - export.md
  - api.md
