"""Analyses that fit nothing of their own: predictions, summaries, classical tests and scores."""
