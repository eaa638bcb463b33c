"""What a job knows of the time that a cluster has given it."""

import math
import os
import time

JOB_END = "SEEDBED_JOB_END"
"""Set in jobs that were submitted to a cluster: their end in seconds since 1970, or `inf`."""
MARGIN_SHARE = 0.05
MARGIN_S = (10, 120)


def is_submitted() -> bool:
    return JOB_END in os.environ


def time_to_stop() -> float:
    """When the last checkpoint should be on disk, by `time.time`."""
    end = float(os.environ.get(JOB_END, math.inf))
    least, most = MARGIN_S
    return end - min(max(MARGIN_SHARE * (end - time.time()), least), most)
