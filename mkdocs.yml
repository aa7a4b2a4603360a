site_name: glim-rs
site_dir: target/site
use_directory_urls: false
strict: true
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }
theme: { name: material, font: false, features: [navigation.sections, content.code.copy] }
markdown_extensions: [tables, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            filters: ["!^_", "!^(focus|bounds|is_clear|numeric)$"]
            docstring_section_style: list
            # One entry may describe two arguments, as in "lower, upper".
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
nav:
  - Home: index.md
  - Tutorials: [tutorial.md, fraud.md, research.md, glossary.md]
  - How to:
      [game.md, links.md, your-model.md, audit.md, scorecard.md, monitor.md, tables.md,
       large-tables.md, llm.md]
  - Methods: [solvers.md, trees.md, behaviors.md, pretrained.md, attention.md]
  - Evidence: [benchmarks.md, reproduction.md, alternatives.md]
  - Reference: [cli.md, api.md, formats.md, datasets.md, changelog.md, architecture.md]
