# The hooks run the tools of the active environment, so their versions are those that CI uses.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, pyi]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^src/
        pass_filenames: false
      - id: import-order
        name: import order
        entry: lint-imports
        language: system
        files: ^src/
        pass_filenames: false
      - id: reference
        name: generated reference pages
        entry: python scripts/generate_reference.py
        language: system
        files: ^(src|scripts)/
        pass_filenames: false
