"""Runs in the user's interpreter. It imports only the standard library, JAX and itself."""
