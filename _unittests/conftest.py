import os
import signal

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# A shell's background job inherits an ignored SIGINT, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
