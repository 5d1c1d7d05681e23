"""Learning, as users ask for it: from a table as it is to a network and a report."""
