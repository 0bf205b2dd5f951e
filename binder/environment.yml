# What Binder starts with. Each notebook's first cell adds whygrad, and whatever else it needs.
name: whygrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - matplotlib-base
  - jupyterlab
  - git
  - pip
