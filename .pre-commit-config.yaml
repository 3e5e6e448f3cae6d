# The hooks run the tools of the `lint` extra, as .ci/run does, so activate that environment.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi, jupyter]
      - id: lint-imports
        name: direction of imports
        entry: lint-imports
        language: system
        files: ^(sc_topo/|pyproject\.toml$)
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(sc_topo/|pyproject\.toml$)
        pass_filenames: false
