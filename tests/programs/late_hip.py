"""late_hip.py HSA_LIBRARY HIP_LIBRARY CODE_OBJECT: what late_hip.c does, through ctypes."""

import ctypes
import os
import sys
from pathlib import Path

ctypes.CDLL(sys.argv[1])
hip = ctypes.CDLL(sys.argv[2])
count, module, kernel = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
no_arguments = (ctypes.c_void_p * 1)()

assert hip.hipGetDeviceCount(ctypes.byref(count)) == 0
assert hip.hipModuleLoad(ctypes.byref(module), os.fsencode(sys.argv[3])) == 0
assert hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"loaded") == 0
assert hip.hipModuleLaunchKernel(kernel, 3, 1, 1, 64, 1, 1, 0, None, no_arguments, None) == 0
assert hip.hipDeviceSynchronize() == 0

for path in {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}:
    if "libamdhip64" in path or "libhsa-runtime64" in path:
        print(f"loaded path={path}")
