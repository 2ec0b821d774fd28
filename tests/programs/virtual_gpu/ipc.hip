// Two processes read and write buffers that one of them has allocated on its last GPU, and share an event.
// Flags: -lhsa-runtime64
#include <hsa/hsa.h>
#include <sys/mman.h>

#include "hip_bytes.h"
#include "peers.h"

// The runtime cuts the small ones from one block.
static const size_t SIZES[] = {4096, 65536, 3 << 20};

static void share_event(bool is_owner) {
    hipEvent_t event;
    hipIpcEventHandle_t handle;
    if (is_owner) {
        CHECK(hipEventCreateWithFlags(&event, hipEventDisableTiming | hipEventInterprocess));
        CHECK(hipIpcGetEventHandle(&handle, event));
        SEND(handle);
        meet();
        CHECK(hipEventRecord(event, nullptr));
        CHECK(hipDeviceSynchronize());
        meet();
    } else {
        RECEIVE(handle);
        CHECK(hipIpcOpenEventHandle(&event, handle));
        meet();
        meet();
        printf("event status=%d\n", hipEventQuery(event));
    }
    meet();
    CHECK(hipEventDestroy(event));
    // HIP 5.2 leaves the file behind, whose name starts the handle.
    shm_unlink(handle.reserved);
}

int main() {
    bool is_owner = split();
    int gpus, version;
    CHECK(hipRuntimeGetVersion(&version));
    // The 6.3 stack compiles with the headers of 5.2, in which this flag has another value.
    unsigned lazy_peer_access = version < 60000000 ? hipIpcMemLazyEnablePeerAccess : 1;
    CHECK(hipGetDeviceCount(&gpus));
    CHECK(hipSetDevice(gpus - 1));
    // This keeps HIP from shutting HSA down at exit. Untraced, that can abort once a buffer is shared.
    CHECK(hsa_init());
    std::vector<void *> buffers;
    for (size_t size : SIZES) {
        void *buffer;
        hipIpcMemHandle_t handle;
        if (is_owner) {
            CHECK(hipMalloc(&buffer, size));
            put(buffer, size, 1);
            CHECK(hipIpcGetMemHandle(&handle, buffer));
            SEND(handle);
            meet();
            printf("owner bytes=%zu sees_peer=%d\n", size, holds(buffer, size, 2));
            put(buffer, size, 3);
            meet();
        } else {
            RECEIVE(handle);
            CHECK(hipIpcOpenMemHandle(&buffer, handle, lazy_peer_access));
            bool at_first = holds(buffer, size, 1);
            put(buffer, size, 2);
            meet();
            meet();
            printf("importer bytes=%zu sees_peer=%d\n", size, at_first && holds(buffer, size, 3));
        }
        buffers.push_back(buffer);
    }
    share_event(is_owner);
    for (void *buffer : buffers) CHECK(is_owner ? hipFree(buffer) : hipIpcCloseMemHandle(buffer));
    if (!is_owner) await_child();
}
