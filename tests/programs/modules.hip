// modules CODE_OBJECT: launches in every way but <<<>>>. The nth launch has a grid of 64 n.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include "report.h"

__global__ void tick() {}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    hipModule_t module;
    hipFunction_t kernel;
    hipEvent_t start, stop;
    void *no_arguments[] = {nullptr};
    float ms;
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    CHECK(hipModuleLoad(&module, argv[1]));
    CHECK(hipModuleGetFunction(&kernel, module, "loaded"));

    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, no_arguments, nullptr));
    CHECK(hipExtModuleLaunchKernel(kernel, 128, 1, 1, 64, 1, 1, 0, nullptr, no_arguments, nullptr,
                                   start, stop, 0));
    CHECK(hipEventSynchronize(stop));
    CHECK(hipEventElapsedTime(&ms, start, stop));
    printf("elapsed ns=%.0f\n", ms * 1e6);
    auto *function = reinterpret_cast<const void *>(tick);
    CHECK(hipExtLaunchKernel(function, 3, 64, no_arguments, 0, nullptr, nullptr, nullptr, 0));
    CHECK(hipLaunchCooperativeKernel(function, 4, 64, no_arguments, 0, nullptr));
    CHECK(hipDeviceSynchronize());
    CHECK(hipModuleUnload(module));
}
