"""The compile check: the real compiler's verdict, from a process that the user asked for."""
