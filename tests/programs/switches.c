// switches linked|hip|LIBRARY: asks for the count of devices once, then twice between a start and a
// stop, then four times. The two functions are roctracer's as linked, HIP's, or those of LIBRARY.
// Flags: -Wl,--no-as-needed -lamdhip64 -ldl
#include <dlfcn.h>
#include <string.h>

int hipGetDeviceCount(int *), hipProfilerStart(void), hipProfilerStop(void);
__attribute__((weak)) void roctracer_start(void), roctracer_stop(void);

static void ask(int times) {
    for (int count; times > 0; times--) hipGetDeviceCount(&count);
}

static void hip_start(void) { hipProfilerStart(); }
static void hip_stop(void) { hipProfilerStop(); }

int main(int argc, char **argv) {
    void (*start)(void) = roctracer_start, (*stop)(void) = roctracer_stop;
    if (strcmp(argv[1], "hip") == 0) {
        // Our library must not make a probe for roctracer succeed.
        if (start) return 3;
        start = hip_start, stop = hip_stop;
    } else if (strcmp(argv[1], "linked") != 0) {
        void *library = dlopen(argv[1], RTLD_NOW);
        start = dlsym(library, "roctracer_start"), stop = dlsym(library, "roctracer_stop");
    }
    ask(1);
    start();
    ask(2);
    stop();
    ask(4);
}
