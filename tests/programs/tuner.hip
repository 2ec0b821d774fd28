// tuner STEP...: a step is a code object to load, gpu:N, run:N or unload:N. Loads count from 0.
// Every step but a run waits for the kernels before it.
#include <hip/hip_runtime.h>

#include <vector>

#include "report.h"

int main(int argc, char **argv) {
    std::vector<hipModule_t> modules;
    void *no_arguments[] = {nullptr};
    CHECK(hipInit(0));
    for (int step = 1, number; step < argc; step++) {
        if (sscanf(argv[step], "run:%d", &number) == 1) {
            hipFunction_t kernel;
            CHECK(hipModuleGetFunction(&kernel, modules.at(number), "matmul"));
            CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, no_arguments, nullptr));
            continue;
        }
        CHECK(hipDeviceSynchronize());
        if (sscanf(argv[step], "gpu:%d", &number) == 1) {
            CHECK(hipSetDevice(number));
        } else if (sscanf(argv[step], "unload:%d", &number) == 1) {
            CHECK(hipModuleUnload(modules.at(number)));
        } else {
            CHECK(hipModuleLoad(&modules.emplace_back(), argv[step]));
        }
    }
    CHECK(hipDeviceSynchronize());
}
