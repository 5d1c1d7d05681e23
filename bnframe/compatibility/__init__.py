"""What pickles written by earlier releases need in order to load."""
