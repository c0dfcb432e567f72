"""The design search and the power curve of docs/open-question.md, on two cores: python benchmarks/planning.py

Each is wall time as a whole process, over the median time to import NumPy and scipy.special just before and after.
"""

import statistics
import subprocess
import sys
import tempfile
import time

MODELS = "--model diffuse.json --model tempered.json --workers 2"


def seconds(folder, *arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def imports(folder):
    return [seconds(folder, "-c", "import numpy, scipy.special") for _ in range(9)]


def command(folder, line):
    return seconds(folder, "-m", "blicket", *line.split())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for model, name in (("diffuse_prior", "diffuse"), ("tempered_adult", "tempered")):
            command(folder, f"fit lucas2014 --group children --model {model} --out {name}.json")
        for line in (
            f"design {MODELS} --like lucas2014 --conditions 3 --out next.toml",
            f"power next.toml {MODELS} -n 2,3,4,5,6 --seed 501",
        ):
            before, taken = imports(folder), command(folder, line)
            unit = statistics.median(before + imports(folder))
            print(f"{line.split()[0]}: {taken:.0f} s, {taken / unit:.0f} imports")
