// Prints this x86-64 machine's peak multiply-add rates and its streaming bandwidth.
// A set is shared out among the threads; a copy counts the bytes read plus the bytes written.
#include <immintrin.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __AVX512F__
typedef __m512 Vector;
#define stream_store _mm512_stream_ps
#else
typedef __m256 Vector;
#define stream_store _mm256_stream_ps
#endif

#define UNROLLED _Pragma("GCC unroll 16") for
enum { CHAINS = 12, STEPS = 1 << 20, STREAMS = 4 };

// A Kernel does one pass over n vectors and returns the operations done or the bytes moved.
typedef double Kernel(Vector *data, size_t n);

// MULTIPLY_KERNEL repeats code that adds to the sum %0 some products in each 32-bit lane of %2.
// %1 is a spare register.
#define MULTIPLY_KERNEL(name, type, products, code)                                               \
    static double name(Vector *data __attribute__((unused)), size_t n __attribute__((unused))) {  \
        type factor = (type){0} + 0.5f, spare, sum[CHAINS];                                       \
        UNROLLED (int c = 0; c < CHAINS; c++) sum[c] = factor;                                    \
        for (int i = 0; i < STEPS; i++)                                                           \
            UNROLLED (int c = 0; c < CHAINS; c++)                                                 \
                __asm__ volatile(code : "+x"(sum[c]), "=&x"(spare) : "x"(factor));                \
        return 2.0 * products * CHAINS * STEPS * sizeof(type) / sizeof(float);                    \
    }
MULTIPLY_KERNEL(fma_avx2, __m256, 1, "vfmadd231ps %2, %2, %0")
MULTIPLY_KERNEL(int8_avx2, __m256, 4, "vpmaddubsw %2, %2, %1; vpmaddwd %2, %1, %1; vpaddd %1, %0, %0")
#ifdef __AVX512F__
MULTIPLY_KERNEL(fma_avx512, __m512, 1, "vfmadd231ps %2, %2, %0")
#endif
#ifdef __AVX512VNNI__
MULTIPLY_KERNEL(int8_vnni, __m512, 4, "vpdpbusd %2, %2, %0")
#elif defined __AVXVNNI__
MULTIPLY_KERNEL(int8_vnni, __m256, 4, "%{vex%} vpdpbusd %2, %2, %0")
#endif
#ifdef __AVX512BF16__
MULTIPLY_KERNEL(bf16_avx512, __m512, 2, "vdpbf16ps %2, %2, %0")
#endif

static double read_one_stream(Vector *data, size_t n) {
    volatile Vector *source = data;
    UNROLLED (size_t i = 0; i < n; i++) (void)source[i];
    return n * sizeof(Vector);
}

static double read_streams(Vector *data, size_t n) {
    volatile Vector *source = data;
    for (size_t i = 0; i < n / STREAMS; i++)
        UNROLLED (size_t s = 0; s < STREAMS; s++) (void)source[s * (n / STREAMS) + i];
    return n * sizeof(Vector);
}

static double copy_loop(Vector *data, size_t n) {
    volatile Vector *target = data + n / 2;
    UNROLLED (size_t i = 0; i < n / 2; i++) target[i] = data[i];
    return n * sizeof(Vector);
}

static double copy_uncached(Vector *data, size_t n) {
    for (size_t i = 0; i < n / 2; i++) stream_store((float *)(data + n / 2 + i), data[i]);
    _mm_sfence();
    return n * sizeof(Vector);
}

static double copy_libc(Vector *data, size_t n) {
    memcpy(data + n / 2, data, n / 2 * sizeof(Vector));
    return n * sizeof(Vector);
}

// peak returns the best rate, in 1e9 a second, that any kernel of a null-ended list reaches.
static double peak(Kernel *const *kernels, size_t bytes, int threads) {
    size_t n = bytes / sizeof(Vector) / threads, passes = 1 + (64 << 20) / bytes;
    Vector *data = aligned_alloc(4096, bytes);
    if (!data) abort();
    memset(data, 1, bytes);
    double best = 0;
    for (; *kernels; kernels++)
        for (double deadline = omp_get_wtime() + 0.3; omp_get_wtime() < deadline;) {
            double work = 0, start = omp_get_wtime();
#pragma omp parallel num_threads(threads) reduction(+ : work)
            for (size_t i = 0; i < passes; i++)
                work += (*kernels)(data + omp_get_thread_num() * n, n);
            double rate = work / (omp_get_wtime() - start) / 1e9;
            if (rate > best) best = rate;
        }
    free(data);
    return best;
}

static void print_multiply(const char *name, Kernel *kernel, const char *unit, int threads) {
    Kernel *const kernels[] = {kernel, NULL};
    double rate = peak(kernels, 64 << 20, threads);
    printf("%s\t%d\t%.1f\t%s per core\n", name, threads, rate / threads, unit);
}

int main(void) {
    const size_t sets[] = {256 << 10, 8 << 20, 512 << 20};
    Kernel *const reads[] = {read_one_stream, read_streams, NULL};
    Kernel *const copies[] = {copy_loop, copy_uncached, copy_libc, NULL};
    puts("limit\tthreads\tvalue\tunit");
    for (int t = 1; t <= 2; t++) {
#ifdef __AVX512F__
        print_multiply("fma-avx512", fma_avx512, "GFLOP/s", t);
#endif
        print_multiply("fma-avx2", fma_avx2, "GFLOP/s", t);
#if defined __AVX512VNNI__ || defined __AVXVNNI__
        print_multiply("int8-vnni", int8_vnni, "GOP/s", t);
#endif
        print_multiply("int8-avx2", int8_avx2, "GOP/s", t);
#ifdef __AVX512BF16__
        print_multiply("bf16-avx512", bf16_avx512, "GFLOP/s", t);
#endif
        for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
            printf("read-%zuKiB\t%d\t%.1f\tGB/s\n", sets[i] >> 10, t, peak(reads, sets[i], t));
            printf("copy-%zuKiB\t%d\t%.1f\tGB/s\n", sets[i] >> 10, t, peak(copies, sets[i], t));
        }
    }
}
