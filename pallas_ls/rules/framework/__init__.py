"""What rules share: where code may run, what makes an error or a warning, how to word it."""
