- id: pallas-ls
  name: pallas-ls
  description: Find mistakes in JAX Pallas kernels.
  entry: pallas-ls check --force-exclude
  language: python
  types_or: [python, jupyter]
  # It uses every core by itself, and fixes one file at a time.
  require_serial: true
