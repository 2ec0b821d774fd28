// hsa_loads (file|memory PATH SYMBOL)...: loads each code object, runs its kernel and unloads it.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

enum { CAPACITY = 1 << 20 };

// On the heap: the runtime names bytes in a mapped file after that file.
static char *image;

static hsa_code_object_reader_t read_from_memory(const char *path) {
    hsa_code_object_reader_t reader;
    ssize_t size = read(open(path, O_RDONLY), image, CAPACITY);
    REQUIRE(size > 0 && size < CAPACITY);
    CHECK(hsa_code_object_reader_create_from_memory(image, size, &reader));
    return reader;
}

int main(int argc, char **argv) {
    REQUIRE(argc % 3 == 1);
    image = malloc(CAPACITY);
    start_hsa();
    hsa_queue_t *queue = new_queue(64);
    for (char **load = argv + 1; *load; load += 3) {
        bool from_file = strcmp(load[0], "file") == 0;
        hsa_code_object_reader_t reader = (from_file ? read_from_file : read_from_memory)(load[1]);
        struct kernel kernel = load_kernel(reader, load[2]);
        CHECK(hsa_code_object_reader_destroy(reader));
        // A tracer that copies the bytes any later than the load gets zeros.
        memset(image, 0, CAPACITY);
        run_once(queue, kernel);
        CHECK(hsa_executable_destroy(kernel.executable));
    }
    CHECK(hsa_shut_down());
}
