// Launches kernels whose grids tell them apart: 64, 128, ... work-items, in this order.
// Then it idles for argv[1] milliseconds, and exits with argv[2].
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

__global__ void warmup(float *data) { data[0] = 0; }
template <typename T, int N> __global__ void stencil(T *data, int step) { data[N] = step; }

#define CHECK(call)                                                                                \
  if ((call) != hipSuccess) {                                                                      \
    fprintf(stderr, "%s failed\n", #call);                                                         \
    return 1;                                                                                      \
  }

int main(int argc, char **argv) {
  int gpus = 0, blocks = 0;
  CHECK(hipGetDeviceCount(&gpus));
  for (int gpu = 0; gpu < gpus; gpu++) {
    float *data;
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc(&data, 4096));
    CHECK(hipMemset(data, 0, 4096));
    warmup<<<++blocks, 64>>>(data);
    for (int step = 0; step < 3; step++) {
      stencil<float, 1><<<++blocks, 64>>>(data, step);
      stencil<float, 2><<<++blocks, 64>>>(data, step);
    }
    CHECK(hipDeviceSynchronize());
  }
  puts("program ran=1");
  fflush(stdout);
  usleep(argc > 1 ? atoi(argv[1]) * 1000 : 0);
  return argc > 2 ? atoi(argv[2]) : 0;
}
