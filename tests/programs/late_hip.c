// late_hip HSA_LIBRARY HIP_LIBRARY CODE_OBJECT: opens a private runtime locally, as Python wheels
// do, and calls it through dlsym alone.
#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "report.h"

static void *hip;

static void *find(const char *name) {
    void *function = dlsym(hip, name);
    REQUIRE(function && !dlerror());
    return function;
}

static int print_runtime(struct dl_phdr_info *library, size_t size, void *unused) {
    if (strstr(library->dlpi_name, "libamdhip64") || strstr(library->dlpi_name, "libhsa-runtime64"))
        printf("loaded path=%s\n", library->dlpi_name);
    return 0;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    // Programs probe like this for a runtime.
    REQUIRE(!dlsym(RTLD_DEFAULT, "hipMalloc") && dlerror());
    REQUIRE(!dlsym(RTLD_DEFAULT, "hsa_init") && dlerror());
    REQUIRE(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
    REQUIRE((hip = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL)));

    int count;
    void *module, *kernel, *no_arguments[] = {NULL};
    CHECK(((int (*)(int *))find("hipGetDeviceCount"))(&count));
    CHECK(((int (*)(void **, const char *))find("hipModuleLoad"))(&module, argv[3]));
    CHECK(((int (*)(void **, void *, const char *))find("hipModuleGetFunction"))(&kernel, module,
                                                                                 "loaded"));
    int (*launch)(void *, int, int, int, int, int, int, int, void *, void **, void **) =
        find("hipModuleLaunchKernel");
    CHECK(launch(kernel, 3, 1, 1, 64, 1, 1, 0, NULL, no_arguments, NULL));
    CHECK(((int (*)(void))find("hipDeviceSynchronize"))());
    REQUIRE(!dlsym(hip, "hipNoSuchFunction") && strstr(dlerror(), "hipNoSuchFunction"));
    dl_iterate_phdr(print_runtime, NULL);
}
