"""The explorer: one local page on which a click moves the beliefs."""
