"""Estimating a model's parameters from people's answers. It knows a model only through `models.bound`.

dataset → design_matrix → objective → search (with optimisers) → intervals → estimates → fit, and then compare
and posterior. Each module's docstring names its method.
"""
