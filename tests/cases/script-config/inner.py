import sys

from seedbed.log import RunLog

RunLog().evaluation(int(sys.argv[2]), [100 + int(sys.argv[1])])
