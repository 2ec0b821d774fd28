// Opens private/libplugin.so beside itself by its bare name, which only its own RUNPATH resolves.
// Flags: -Wl,--enable-new-dtags,-rpath,$ORIGIN/private
#include <dlfcn.h>

#include "report.h"

int main(void) {
    void *plugin = dlopen("libplugin.so", RTLD_NOW | RTLD_LOCAL);
    REQUIRE(plugin);
    REQUIRE(dlopen("$ORIGIN/private/libplugin.so", RTLD_NOW | RTLD_NOLOAD) == plugin);
    REQUIRE(!dlsym(RTLD_DEFAULT, "run_plugin") && !dlsym(RTLD_DEFAULT, "hipMalloc"));
    ((void (*)(void))dlsym(plugin, "run_plugin"))();
}
