"""While the file named by $SHORT exists, the best values meet a passing shortage."""

import errno
import os
import runpy
import sys

if os.path.exists(os.environ.get("SHORT", "")) and float(sys.argv[4]) == 1e-3:
    raise MemoryError() if sys.argv[5] == "0" else OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
runpy.run_path("fake.py")
