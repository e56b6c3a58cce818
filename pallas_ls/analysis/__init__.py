"""Abstract evaluation of a module into a trace. Knows no target and no rule."""
