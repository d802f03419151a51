import signal
import sys

from tools.release.command import main

# A cancelled job then cleans up as after Ctrl-C.
signal.signal(signal.SIGTERM, signal.default_int_handler)
sys.exit(main(sys.argv[1:]))
