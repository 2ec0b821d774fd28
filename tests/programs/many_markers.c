/* 15,000 ROCTx events of many sizes on one thread: more than one staging buffer holds. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    int (*push)(const char *) = dlsym(RTLD_DEFAULT, "roctxRangePushA");
    int (*pop)(void) = dlsym(RTLD_DEFAULT, "roctxRangePop");
    void (*mark)(const char *) = dlsym(RTLD_DEFAULT, "roctxMarkA");
    if (!push || !pop || !mark)
        return 1;
    for (int i = 0; i < 5000; i++) {
        char message[128];
        snprintf(message, sizeof message, "step%0*d", i % 97, i);
        push(message);
        mark(message + i % 4);
        pop();
    }
    return 0;
}
