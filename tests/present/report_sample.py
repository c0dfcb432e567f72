"""A small study with awkward names and its answers, whose report many tests read."""

import pandas as pd

STUDY = """
title = "<script>alert(1)</script>"
[conditions."$x_{$"]
phases = [{ name = "<b>", events = "A+ B-", ask = "A B" }]
[conditions."@1+1"]
phases = [{ name = "<b>", events = "A- B- AB+", ask = "A B" }]
[contrasts.gap]
first = "A"
second = "B"
tail = "greater"
[contrasts.older]
first = "B"
slope = "age"
"""
ANSWERS = pd.DataFrame(
    {
        "participant": [f"Secret{i}" for i in range(12)],
        "group": "<u>kids",
        "condition": ["$x_{$", "@1+1"] * 6,
        "A": [1] * 11 + [0],
        "B": [0, 0, 0, None, 0, 0, 0, 0, 1, 0, 1, 0],
        "age": range(12),
        "IPAddress": [f"192.0.2.{i}" for i in range(12)],
    }
)
