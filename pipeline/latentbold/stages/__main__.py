import sys
from pathlib import Path

from latentbold.stages.runner import run_as_process, run_job  # noqa: F401

if __name__ == "__main__":
    run_as_process(sys.stdin.read(), Path(sys.argv[1]), int(sys.argv[2]))
