// A library whose handler makes a traced call in every forked child.
// Flags: -shared -fPIC
#include <pthread.h>

__attribute__((weak)) void roctxMarkA(const char *);

static void in_child(void) {
    if (roctxMarkA) roctxMarkA("handler");
}

__attribute__((constructor)) static void start(void) { pthread_atfork(NULL, NULL, in_child); }
