"""What plugins implement and are handed, and the registry that finds them."""
