"""Learners, response rules, and the models that join them."""
