"""`effect`: what an action would do, and whether observations can tell."""
