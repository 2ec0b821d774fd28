// Launches the kernels of two files, which have the same names. Build it with own_kernel.hip.
#include "own_kernel.h"

void launch_other();

int main() {
    launch_own();
    launch_other();
    return hipDeviceSynchronize();
}
