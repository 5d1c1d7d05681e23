"""Learners and scores."""
