"""A process that outlived a killed run could write over the next run's results."""

import fcntl
import multiprocessing
import os
import signal


def end_with_parent() -> None:
    """End this process, without a traceback, when its parent dies or the user presses Ctrl-C.

    The parent's death closes a pipe, and Linux then sends its owner SIGIO, which is fatal.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if parent := multiprocessing.parent_process():
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
