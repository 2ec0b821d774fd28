// One half of own_kernels.hip.
#include "own_kernel.h"

void launch_other() { launch_own(); }
