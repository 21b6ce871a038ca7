# Python comes from conda-forge. The packages are those of pyproject.toml, as pinned in requirements.txt.
name: xai-study
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.txt
      - -e .
