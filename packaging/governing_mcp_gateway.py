"""Starts the binary under the package's name, which is the executable that `uvx` looks for."""

import os
import signal
import subprocess
import sys
from importlib.metadata import files


def main() -> None:
    installed = files("governing-mcp-gateway") or []
    binary = next((file for file in installed if file.name in ("gateway", "gateway.exe")), None)
    if binary is None:
        sys.exit("error: this package has lost its binary. Install it again.")
    command = [os.path.realpath(str(binary.locate())), *sys.argv[1:]]
    if sys.platform == "win32":
        # Windows cannot replace a process. The console gives Ctrl-C to the gateway too.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    else:
        # Python ignores these, and the gateway's servers would inherit that.
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.execv(command[0], command)
