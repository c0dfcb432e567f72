"""Tests run in several processes, whose threads for linear algebra would only get in each other's way."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
