"""Run one job: `python -m latentbold.stages LOG THREADS`, with the job as JSON on standard input."""

import gc
import importlib
import inspect
import json
import logging
import os
import sys
import time
from pathlib import Path

from pydantic import validate_call

from latentbold.errors import InputError

logger = logging.getLogger("latentbold")


def main(log: Path, threads: int) -> int:
    job = json.load(sys.stdin)
    _log_to(log)
    started = time.monotonic()
    try:
        # Most jobs last a second or two, and collecting garbage while importing costs a fifth of it.
        gc.disable()
        run = importlib.import_module(f"latentbold.stages.{job['stage']}").run
        gc.freeze()
        gc.enable()
        cores = {"threads": threads} if "threads" in inspect.signature(run).parameters else {}
        logger.info("%s %s", job["stage"], json.dumps(job["arguments"], ensure_ascii=False))
        validate_call(run)(**job["arguments"], **cores)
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
