"""Times bnframe beside its peers, and prints the tables of docs/explanation/benchmarks.md."""

import argparse
import importlib
import warnings
from pathlib import Path

SUITES = {
    "queries": "speed_of_queries:prepared",
    "auto": "choice_of_backend:auto",
    "costs": "choice_of_backend:costs",
    "compiled": "speed_of_queries:compiled",
    "threads": "speed_of_queries:threads",
    "diagnosis": "speed_of_queries:diagnosis",
    "samplers": "speed_of_queries:samplers",
    "gates": "speed_of_gates:gates",
    "gaussians": "speed_of_gaussians:gaussians",
    "decisions": "speed_of_decisions:decisions",
    "stages": "speed_of_decisions:stages",
    "markov": "speed_over_time:markov",
    "slices": "speed_over_time:slices",
    "stream": "speed_over_time:stream",
    "calibration": "calibration:calibration",
    "files": "speed_of_files:reading",
    "startup": "speed_of_files:startup",
    "growth": "speed_of_files:growth",
    "job-growth": "growth_of_jobs:jobs",
    "predict": "speed_of_rows:predict",
    "record": "speed_of_rows:record",
    "csv": "speed_of_rows:csv",
    "sample": "speed_of_rows:sample",
    "memory": "speed_of_rows:memory",
    "dask": "speed_of_rows:dask",
    "structure": "speed_of_learning:structure",
    "wide": "growth_of_jobs:wide",
    "learning-growth": "growth_of_jobs:learning",
    "gaussian-structure": "speed_of_learning:gaussian",
    "exact": "trust:exact",
    "checks": "trust:checks",
    "coverage": "trust:coverage",
    "incomplete": "speed_of_learning:incomplete",
    "imputation": "accuracy_of_imputation:imputation",
    "classifiers": "accuracy_of_classifiers:classifiers",
    "regression": "accuracy_of_regression:regression",
    "explorer": "speed_of_explorer:clicks",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of networks, such as alarm.bif.gz")
    parser.add_argument("suites", nargs="*", help=f"some of {', '.join(SUITES)}; by default all")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for suite in arguments.suites or SUITES:
        module, function = SUITES[suite].split(":")
        print(f"\n## {suite}\n", flush=True)
        getattr(importlib.import_module(module), function)(arguments.folder)
