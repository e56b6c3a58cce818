"""A project's files, imports, settings and environment: a file in, its findings out."""
