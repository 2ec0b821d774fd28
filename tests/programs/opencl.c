// Runs one OpenCL kernel ten times. There is no HIP in this process.
// Flags: -DCL_TARGET_OPENCL_VERSION=200 -lOpenCL
#include <CL/cl.h>

#include "report.h"

int main(void) {
    const char *source = "kernel void scale(global float *x) { x[get_global_id(0)] *= 2; }";
    size_t grid = 1024, workgroup = 64;
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    CHECK(status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "scale", &status);
    CHECK(status);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, grid * sizeof(float), NULL, &status);
    CHECK(status);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    for (int i = 0; i < 10; i++)
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &grid, &workgroup, 0, NULL, NULL));
    CHECK(clFinish(queue));
}
