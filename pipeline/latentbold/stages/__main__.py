"""Run one job: `python -m latentbold.stages LOG THREADS`, with its JSON on standard input."""

import gc
import importlib
import inspect
import json
import logging
import os
import sys
import time
from pathlib import Path
from typing import Any

from pydantic import validate_call

from latentbold.errors import InputError

logger = logging.getLogger("latentbold")


def run_job(job: dict[str, Any], threads: int = 1) -> None:
    """Call a stage with the arguments of a job's JSON, in the results folder."""
    run = importlib.import_module(f"latentbold.stages.{job['stage']}").run
    cores = {"threads": threads} if "threads" in inspect.signature(run).parameters else {}
    validate_call(run)(**job["arguments"], **cores)


def main(log: Path, threads: int) -> int:
    job = json.load(sys.stdin)
    _log_to(log)
    started = time.monotonic()
    try:
        # Imports are much of a short job, and leave no garbage worth collecting.
        gc.disable()
        importlib.import_module(f"latentbold.stages.{job['stage']}")
        gc.freeze()
        gc.enable()
        logger.info("%s %s", job["stage"], json.dumps(job["arguments"], ensure_ascii=False))
        run_job(job, threads)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        logger.exception("A file could not be read or written")
        return _fail(f"{error}. Free some space or mend the permissions, then run again.")
    except Exception as error:
        logger.exception("Unexpected failure")
        return _fail(f"{type(error).__name__}: {error} (the traceback is in {log.resolve()})")
    logger.info("Done in %.1f s", time.monotonic() - started)
    return 0


def _log_to(log: Path) -> None:
    to_file = logging.FileHandler(log, mode="w", encoding="utf-8")
    logging.basicConfig(handlers=[to_file], format="%(asctime)s %(message)s")
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk, the job's own error says it once
    logger.setLevel(logging.INFO)
    logging.getLogger("latentbold.progress").addHandler(logging.StreamHandler())


def _fail(message: str) -> int:
    logger.error("Error: %s", message)
    print(f"Error: {message}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    status = main(Path(sys.argv[1]), int(sys.argv[2]))
    logging.shutdown()
    sys.stderr.flush()
    os._exit(status)  # tearing down JAX or nilearn takes longer than many a job's own work
