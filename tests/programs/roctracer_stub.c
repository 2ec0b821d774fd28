// The two functions of libroctracer64 that programs call themselves.
// Flags: -shared -fPIC
#include <stdio.h>

void roctracer_start(void) { puts("started"); }
void roctracer_stop(void) { puts("stopped"); }
