// Preloaded, it makes the folder `out` look like a network mount. MOUNT_TYPE is the file system's
// magic number. With MOUNT_LOCK_ERROR, locks fail with that error; 0 grants all and shows none.
// Flags: -shared -fPIC -ldl
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

static int is_mounted(const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) && strstr(real, "/out/");
}

int fcntl(int fd, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    struct flock *lock = va_arg(arguments, struct flock *);
    va_end(arguments);
    const char *error = getenv("MOUNT_LOCK_ERROR");
    if (error && (command == F_OFD_SETLK || command == F_OFD_GETLK)) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (is_mounted(link)) {
            errno = atoi(error);
            if (!errno && command == F_OFD_GETLK) lock->l_type = F_UNLCK;
            return errno ? -1 : 0;
        }
    }
    int (*next)(int, int, ...) = dlsym(RTLD_NEXT, "fcntl");
    return next(fd, command, lock);
}

int statfs64(const char *path, struct statfs64 *found) {
    int (*next)(const char *, struct statfs64 *) = dlsym(RTLD_NEXT, "statfs64");
    int result = next(path, found);
    const char *type = getenv("MOUNT_TYPE");
    if (result == 0 && type && is_mounted(path)) found->f_type = strtol(type, NULL, 0);
    return result;
}
