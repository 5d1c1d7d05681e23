"""Pictures of networks, for files and for notebooks."""
