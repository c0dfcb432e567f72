"""Learners, response models, and the models that join them."""
