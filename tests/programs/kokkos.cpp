// Two labelled kernels in a region, and one outside it.
// Flags: -w -I/usr/include/trilinos -ltrilinos_kokkoscore
#include <Kokkos_Core.hpp>

#include "report.h"

int main(int argc, char **argv) {
    Kokkos::ScopeGuard kokkos(argc, argv);
    Kokkos::View<int *> values(Kokkos::ViewAllocateWithoutInitializing("values"), 10);
    int sum = 0;
    Kokkos::Profiling::pushRegion("solve");
    Kokkos::parallel_for("fill", 10, [=](int i) { values(i) = i; });
    Kokkos::parallel_reduce("add", 10, [=](int i, int &part) { part += values(i); }, sum);
    Kokkos::Profiling::popRegion();
    Kokkos::parallel_scan("prefix", 10, [=](int i, int &part, bool) { part += values(i); });
    REQUIRE(sum == 45);
}
