"""What a kernel's names hold: hovers, inlay hints, the lens on a launch, and navigation."""
