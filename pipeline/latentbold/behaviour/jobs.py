"""JAX inside a pipeline job."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import jax
from threadpoolctl import threadpool_limits

from latentbold.progress import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")
# JAX 0.10 otherwise dispatches each operation of a trial apart, at up to ten times the cost. JAX
# 0.12 gains nothing by it, and a higher threshold slows hierarchical fits. jit cannot take it.
LOOPS_AS_ONE_KERNEL = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"


def prepare_jax(cache: Path) -> None:
    """Keep JAX to the calling thread, and share compiled code between jobs through `cache`.

    Call this before JAX first computes. A trial is too little work to split over cores, and
    splitting could change the order of sums, so further cores go to further participants.
    """
    os.environ["PJRT_NPROC"] = "1"
    # Jobs that run side by side may share a GPU, of which the first would otherwise take most.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if jax.__version_info__ < (0, 11):
        os.environ["XLA_FLAGS"] = f"{LOOPS_AS_ONE_KERNEL} {os.environ.get('XLA_FLAGS', '')}"
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_compilation_cache_dir", str(cache.absolute()))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def for_each(
    work: Callable[[Item], Result], items: Sequence[Item], what: str, threads: int
) -> list[Result]:
    # BLAS threads only spin on an optimiser's tiny matrices, which made fits ten times slower.
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        return list(tracked(pool.map(work, items), what, len(items)))
