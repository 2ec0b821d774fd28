// Kernels whose symbols use the newer parts of the C++ ABI. It is compiled for its symbols, and never run.
// Flags: -std=c++20 --cuda-device-only --no-gpu-bundle-output -c -w
#include <hip/hip_runtime.h>

#include <array>
#include <concepts>
#include <tuple>
#include <type_traits>
#include <utility>

template <class T> concept Small = sizeof(T) <= 8;
template <class T, class U> concept Wider = sizeof(T) > sizeof(U);
template <class T> concept Addable = requires(T a) { a + a; };
struct Shape { int rows, columns; };
struct Tile { Shape shape; float scale; char tag[3]; };
union Either { int whole; float part; };
enum class Layout : char { rows, columns };
template <class T> struct Box { using type = T; static constexpr int size = sizeof(T); T value; };
template <int N> struct Text {
    char letters[N];
    constexpr Text(const char (&from)[N]) { for (int i = 0; i < N; i++) letters[i] = from[i]; }
};
using float4v = float __attribute__((ext_vector_type(4)));
using half8v = _Float16 __attribute__((ext_vector_type(8)));
using brain4v = __bf16 __attribute__((vector_size(8)));
#define SPACE(n) __attribute__((address_space(n)))
__device__ int twice(int x) { return 2 * x; }

__global__ void halves(_Float16 *, __bf16 *, const __bf16 *, _Float16) {}
__global__ void bits(_BitInt(7), unsigned _BitInt(40) *, _BitInt(7) *, __int128) {}
__global__ void vectors(float4v, half8v *, brain4v *, float4v *) {}
__global__ void spaces(SPACE(1) float *, const SPACE(4) int *, SPACE(3) __bf16 *, SPACE(1) float *) {}
__global__ void odd(char8_t, _Complex float, decltype(nullptr), int (*)[4], void (*)(__bf16) noexcept, int Shape::*) {}

template <Small T> __global__ void small(T *) {}
template <Wider<char> T, std::integral I> __global__ void wider(T, I) {}
template <class T> requires Small<T> && (!std::is_pointer_v<T>) __global__ void leading(T *, T) {}
template <class T> __global__ void trailing(T *, Box<T>) requires std::floating_point<T> || Addable<T> {}
template <class T> requires requires(T a, T *b) { a * a; typename Box<T>::type; { *b } noexcept -> std::same_as<T &>; requires Small<T>; }
__global__ void demands(T) {}
template <Small... T> __global__ void all_small(T...) {}
template <class... T> requires(Small<T> && ...) && (sizeof...(T) > 1) __global__ void folded(Box<T>...) {}
__global__ void abbreviated(std::integral auto, Small auto *) {}
template <auto V> __global__ void value() {}
template <auto... V> __global__ void values() {}
template <class T, T V> __global__ void typed(T) {}
template <class T, std::enable_if_t<(sizeof(T) > 1), int> = 0> __global__ void enabled(T *) {}
template <class T, typename std::enable_if<std::is_same<T, float>::value && Box<T>::size == 4>::type * = nullptr>
__global__ void selected(T *, std::array<T, Box<T>::size * 2>) {}
template <template <class...> class C, class T> __global__ void holder(C<T>) {}
template <template <auto> class C> __global__ void counted(C<3>) {}
template <auto N> struct Count {};
template <Text T> __global__ void titled() {}
template <int N> __global__ void sized(_BitInt(N), float __attribute__((ext_vector_type(N)))) {}
template <class T> __global__ void deduced(T a, decltype(a + 1, T{}, static_cast<long>(a), -a) *) {}
template <class F> __global__ void apply(F) {}
template <class F, class... A> requires std::invocable<F, A...> __global__ void call(F, A...) {}

struct Stream {
    void operator<<(int) { apply<<<1, 1>>>([] __device__(__bf16) {}); }
    template <Small T> void operator>>(T) { apply<<<1, 1>>>([] __device__(T) {}); }
    template <Small T> operator T() { apply<<<1, 1>>>([] __device__ {}); return {}; }
    auto operator<=>(const Stream &) const { apply<<<1, 1>>>([]<class T>(T) {}); return 0; }
    template <Small T> Stream(T) { apply<<<1, 1>>>([] __device__ {}); }
};

template <std::integral I> void nested(I count) {
    auto outer = [=]<class T>(T) { call<<<1, 1>>>([=](I, auto) { return count; }, count, T{}); };
    outer(1.f);
}

void launch() {
    small<<<1, 1>>>((__bf16 *)nullptr);
    wider<<<1, 1>>>(1.0, 1u);
    leading<<<1, 1>>>((float *)nullptr, 1.f);
    trailing<<<1, 1>>>((double *)nullptr, Box<double>{});
    demands<<<1, 1>>>(1);
    all_small<<<1, 1>>>(1, 'a', 2.0);
    all_small<<<1, 1>>>();
    folded<<<1, 1>>>(Box<int>{}, Box<_Float16>{});
    abbreviated<<<1, 1>>>(1l, (short *)nullptr);
    value<3><<<1, 1>>>(), value<-3l><<<1, 1>>>(), value<true><<<1, 1>>>(), value<'x'><<<1, 1>>>();
    value<Layout::columns><<<1, 1>>>(), value<nullptr><<<1, 1>>>(), value<&Shape::rows><<<1, 1>>>();
    value<1.5f><<<1, 1>>>(), value<-0.1><<<1, 1>>>(), value<twice><<<1, 1>>>();
    value<Shape{16, 32}><<<1, 1>>>(), value<Tile{{1, 2}, 0.5f, "ab"}><<<1, 1>>>();
    value<Either{.part = 2.f}><<<1, 1>>>(), value<std::array{1, 2, 3}><<<1, 1>>>();
    values<1, 2u, Layout::rows><<<1, 1>>>();
    typed<short, 4><<<1, 1>>>(1);
    enabled<<<1, 1>>>((int *)nullptr);
    selected<<<1, 1>>>((float *)nullptr, std::array<float, 8>{});
    holder<Box, int><<<1, 1>>>({}), holder<std::tuple, __bf16><<<1, 1>>>({});
    counted<Count><<<1, 1>>>({});
    titled<"gemm"><<<1, 1>>>();
    sized<4><<<1, 1>>>(1, {});
    deduced<<<1, 1>>>(1, (int *)nullptr);
    apply<<<1, 1>>>([]<class T, int N>(std::array<T, N>) {});
    apply<<<1, 1>>>([]<Small T, class... R>(T, R &&...) requires Addable<T> {});
    apply<<<1, 1>>>([]<template <class> class C>(C<int>, auto) {});
    apply<<<1, 1>>>(std::make_index_sequence<3>{});
    Stream stream(1);
    stream << 1, stream >> 1.f, stream <=> stream;
    int converted = stream;
    nested(converted);
}
