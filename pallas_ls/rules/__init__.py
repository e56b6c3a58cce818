"""One file per rule: each reads a trace and yields findings."""
