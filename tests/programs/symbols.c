// symbols NAME...: prints those that are in the global scope.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (dlsym(RTLD_DEFAULT, argv[i])) puts(argv[i]);
}
