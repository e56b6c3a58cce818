"""Text, positions, parsing, directives and edits. Knows nothing of Pallas."""
