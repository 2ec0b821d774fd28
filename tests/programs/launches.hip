// launches COUNT: launches one kernel COUNT times, and waits only at the end.
#include <hip/hip_runtime.h>

#include "settle.h"

__global__ void tick() {}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    if (const char *tools = getenv("OVERWRITE_HSA_TOOLS_LIB")) setenv("HSA_TOOLS_LIB", tools, 1);
    for (int i = atoi(argv[1]); i > 0; i--) tick<<<1, 64>>>();
    CHECK(hipDeviceSynchronize());
    settle(nullptr);
    printf("process pid=%d ppid=%d\n", getpid(), getppid());
}
