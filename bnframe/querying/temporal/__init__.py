"""Questions about a dynamic network, by name. The folder `dynamic/` has the algorithms."""
