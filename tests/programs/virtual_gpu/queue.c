// queue MODE CODE_OBJECT: uses one AQL queue, or misuses it. The kernel is vgpu_grid_us_vgpu_peek.
// Flags: -lhsa-runtime64
#include "../plain_hsa.h"

// A grid with which the kernel outlasts any test.
#define ENDLESS UINT32_MAX

static struct kernel kernel;
static hsa_queue_t *queue, *bystander;
static int64_t *word;

// Returns once the device has looked at every queue: it cannot serve one twice without that.
static void let_device_look(void) {
    hsa_barrier_and_packet_t packet = {.header = HSA_PACKET_TYPE_BARRIER_AND};
    for (int round = 0; round < 3; round++) {
        packet.completion_signal = new_signal(1);
        ring(bystander, write_packet(bystander, &packet));
        wait_for_zero(packet.completion_signal);
    }
}

static uint64_t write_gate(hsa_signal_t gate) {
    hsa_barrier_and_packet_t packet = {.header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {gate}};
    return write_packet(queue, &packet);
}

// Returns the completion signal.
static hsa_signal_t write_kernel(uint32_t microseconds, bool barrier_bit) {
    hsa_kernel_dispatch_packet_t packet = {
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | barrier_bit << HSA_PACKET_HEADER_BARRIER,
        .setup = 1,
        .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = microseconds, .grid_size_y = 1, .grid_size_z = 1,
        .kernel_object = kernel.address,
        .kernarg_address = word,
        .completion_signal = new_signal(1),
    };
    write_packet(queue, &packet);
    return packet.completion_signal;
}

static void print_state(const char *kind, hsa_signal_t done) {
    let_device_look();
    printf("%s read_index=%" PRIu64 " signal=%" PRId64 "\n", kind,
           hsa_queue_load_read_index_scacquire(queue), (int64_t)hsa_signal_load_scacquire(done));
}

static void early_doorbell(void) {
    write_kernel(1, true);
    ring(queue, 1);
    let_device_look();
}

static void no_doorbell(void) {
    hsa_signal_t done = write_kernel(0, true);
    print_state("unrung", done);
    ring(queue, 0);
    wait_for_zero(done);
}

static void late_patch(void) {
    hsa_signal_t gate = new_signal(1);
    write_gate(gate);
    write_kernel(1, true);
    let_device_look();
    ((hsa_kernel_dispatch_packet_t *)queue->base_address)[1].grid_size_y = 2;
    ring(queue, 1);
    hsa_signal_store_screlease(gate, 0);
    let_device_look();
}

static void clusters(void) {
    struct {
        uint16_t header;
        uint8_t format, setup;
        uint16_t workgroup[3], reserved;
        uint32_t clusters_x;
        uint16_t clusters_y, clusters_z;
        uint8_t cluster[3], hint;
        uint32_t scratch, lds;
        uint64_t kernel_object;
        void *arguments;
        hsa_signal_t dependency, done;
    } packet = {
        .header = HSA_PACKET_TYPE_VENDOR_SPECIFIC, .format = 3, .setup = 3,
        .workgroup = {2, 3, 5}, .cluster = {7, 4, 1},
        .clusters_x = 11, .clusters_y = 13, .clusters_z = 17,
        .scratch = 48, .lds = 512, .kernel_object = kernel.address, .arguments = word,
        .dependency = new_signal(1), .done = new_signal(1),
    };
    ring(queue, write_packet(queue, &packet));
    print_state("blocked", packet.done);
    *word = -42;
    hsa_signal_store_screlease(packet.dependency, 0);
    wait_for_zero(packet.done);

    packet.kernel_object = 0;
    packet.done = new_signal(1);
    ring(queue, write_packet(queue, &packet));
    wait_for_zero(packet.done);
}

static void overtake(void) {
    write_kernel(ENDLESS, false);
    hsa_signal_t second = write_kernel(0, false), third = write_kernel(0, true);
    ring(queue, 2);
    print_state("second", second);
    print_state("third", third);
}

// Several laps of the ring, with kernels of many lengths.
static void crowd(void) {
    for (int i = 0; i < 300; i++) {
        write_kernel(i * 37 % 500, false);
        ring(queue, i);
    }
    hsa_signal_t last = write_kernel(1, true);
    ring(queue, 300);
    wait_for_zero(last);
}

// The device goes on polling the queues that the runtime leaves behind. Nothing can tell when it has,
// so the pause only gives it the chance to crash.
static void shut_down(void) {
    CHECK(hsa_shut_down());
    usleep(50000);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"early_doorbell", early_doorbell}, {"no_doorbell", no_doorbell},
        {"late_patch", late_patch},         {"clusters", clusters},
        {"overtake", overtake},             {"crowd", crowd},
        {"shut_down", shut_down},
    };
    REQUIRE(argc == 3);
    start_hsa();
    kernel = load_kernel(read_from_file(argv[2]), "vgpu_grid_us_vgpu_peek.kd");
    word = (int64_t *)allocate(cpu, sizeof *word);
    queue = new_queue(64);
    bystander = new_queue(64);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    REQUIRE(!"a known mode");
}
