"""A language server for JAX Pallas kernels. These modules are private."""
