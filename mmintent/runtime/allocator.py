"""A setting of the memory allocator. It holds for a whole process, so no library call sets it."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Makes training and extraction on a CPU faster, at the price of memory staying at its peak.

    Each step frees and allocates every gradient. glibc hands such blocks back to the system, and a
    quarter of the step then goes to page faults. The command line calls this; a program may too.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
