"""terminal.py COMMAND...: runs it as a shell's foreground job, types a line, stops the job with
Ctrl-Z once it has answered, continues it, and types another. Prints what the terminal shows."""

import os
import pty
import signal
import sys

shell, terminal = pty.fork()
if shell == 0:
    job = os.fork()
    if job == 0:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(0, os.getpid())
        signal.signal(signal.SIGTTOU, signal.SIG_DFL)
        os.execvp(sys.argv[1], sys.argv[1:])
    _, status = os.waitpid(job, os.WUNTRACED)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpgrp())
    if os.WIFSTOPPED(status):
        print("stopped by", os.WSTOPSIG(status), flush=True)
        os.tcsetpgrp(0, job)
        os.killpg(job, signal.SIGCONT)
        _, status = os.waitpid(job, os.WUNTRACED)
    if os.WIFSTOPPED(status):
        os.killpg(job, signal.SIGKILL)
    print("status", status, flush=True)
    os._exit(0)

KEYS = {"got first": b"\x1a", "stopped by": b"second\n"}
os.write(terminal, b"first\n")
with os.fdopen(terminal, errors="replace") as screen:
    for line in screen:
        print(line.strip())
        if "status" in line:
            break
        os.write(terminal, b"".join(keys for cue, keys in KEYS.items() if cue in line))
