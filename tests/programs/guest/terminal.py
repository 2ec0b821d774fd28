"""terminal.py COMMAND...: runs it as a shell's foreground job, whose program leaves its process
group and then reads the terminal. Prints what that program answers."""

import os
import pty
import signal
import sys

PROGRAM = "import os; os.setpgid(0, 0); print('got', input())"

shell, terminal = pty.fork()
if shell == 0:
    job = os.fork()
    if job == 0:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(0, os.getpid())
        signal.signal(signal.SIGTTOU, signal.SIG_DFL)
        command = [*sys.argv[1:], sys.executable, "-c", PROGRAM]
        os.execvp(command[0], command)
    _, status = os.waitpid(job, os.WUNTRACED)
    if os.WIFSTOPPED(status):
        os.killpg(job, signal.SIGKILL)
    print("status", status, flush=True)
    os._exit(0)

os.write(terminal, b"hello\n")
with os.fdopen(terminal, errors="replace") as screen:
    for line in screen:
        print(line.strip())
        if line.startswith("status"):
            break
