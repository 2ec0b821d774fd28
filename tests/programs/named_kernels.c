// named_kernels CODE_OBJECT SYMBOL: for each NUL-terminated name on standard input, marks it and
// runs the code object's kernel under that name. SYMBOL must be at least as long as any of them.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

__attribute__((weak)) void roctxMarkA(const char *);

static char original[1 << 20], image[1 << 20];

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    ssize_t size = read(open(argv[1], O_RDONLY), original, sizeof original);
    REQUIRE(size > 0 && size < (ssize_t)sizeof original);
    size_t room = strlen(argv[2]) + 1, capacity = 0;
    char *name = NULL, *symbol = malloc(room);
    start_hsa();
    hsa_queue_t *queue = new_queue(64);
    while (getdelim(&name, &capacity, 0, stdin) > 0) {
        REQUIRE(snprintf(symbol, room, "%s.kd", name) < (int)room);
        memcpy(image, original, size);
        for (char *at = image; (at = memmem(at, image + size - at, argv[2], room)); at += room)
            strcpy(at, symbol);
        hsa_code_object_reader_t reader;
        CHECK(hsa_code_object_reader_create_from_memory(image, size, &reader));
        struct kernel kernel = load_kernel(reader, symbol);
        roctxMarkA(name);
        run_once(queue, kernel);
        CHECK(hsa_executable_destroy(kernel.executable));
        CHECK(hsa_code_object_reader_destroy(reader));
    }
}
