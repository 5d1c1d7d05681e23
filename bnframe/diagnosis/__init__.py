"""The questions after the posterior: why, what to test next, and how firm the answer is."""
