"""`check`: whether a network fits some rows."""
