name: movehab-oldest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - qgis=3.40
  - sqlite>=3.45
  - numpy=1.26
  - pandas=2
  - scipy
  - shapely
  - matplotlib-base
  - jinja2
  - charset-normalizer
  - pytest
  - pytest-xdist
  - hypothesis
  - pip
  - setuptools
  - git
