// The physical limits of an AVX2 or AVX-512 machine on two threads, as JSON: bytes a second from
// memory, and multiply-adds a second in registers, for weights of four bits and of eight.
#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "kernels/tuning.h"
#include "ops/pool.h"
#include "os/isa.h"
#include "os/mapping.h"

#define AVX2 __attribute__((target("avx2")))

enum { THREADS = 2, TRIALS = 30, SUMS = 8, STEPS = 1 << 21, PRODUCTS = 32 };
// An odd number of cache lines puts the streams on different sets of the cache.
enum { STREAMS = 8, STREAM_BYTES = (64 << 20) + 5 * CACHE_LINE, PREFETCH_BYTES = 512 };

AVX2 static void read_streams(void *memory, size_t index, unsigned thread) {
    (void)thread;
    const uint8_t *share = (const uint8_t *)memory + index * STREAMS * STREAM_BYTES;
    for (size_t at = 0; at < STREAM_BYTES; at += CACHE_LINE) {
        UNROLL
        for (size_t stream = 0; stream < STREAMS; stream++) {
            const __m256i *line = (const __m256i *)(share + stream * STREAM_BYTES + at);
            prefetch(line, PREFETCH_BYTES);
            __m256i both = line[0] ^ line[1];
            __asm__ volatile("" : : "x"(both));
        }
    }
}

// Small weights are summed in 16 bits. Whole bytes overflow that, so each pair is widened.
AVX2 INLINE void multiply(bool widens) {
    __m256i sums[SUMS] = {0}, x = _mm256_set1_epi8(1);
    for (size_t step = 0; step < STEPS; step++) {
        UNROLL
        for (int i = 0; i < SUMS; i++) {
            __m256i pairs = _mm256_maddubs_epi16(x, x);
            sums[i] = widens ? _mm256_add_epi32(sums[i], _mm256_madd_epi16(pairs, x))
                             : _mm256_add_epi16(sums[i], pairs);
            __asm__ volatile("" : "+x"(sums[i]), "+x"(x));
        }
    }
}

AVX2 static void multiply_either(void *widens, size_t index, unsigned thread) {
    (void)index, (void)thread;
    if (*(const bool *)widens)
        multiply(true);
    else
        multiply(false);
}

// VNNI sums in 32 bits, whatever the weights. It takes twice the sums to hide its latency.
// Compilers disagree on how one function asks for AVX-512, so this names registers that
// they leave alone without it.
static void multiply_with_vnni(void *context, size_t index, unsigned thread) {
    (void)context, (void)index, (void)thread;
    for (size_t step = 0; step < STEPS / 4; step++)
        __asm__ volatile(".irp sum, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                         "vpdpbusd %zmm0, %zmm0, %zmm\\sum\n"
                         ".endr");
}

// The best of many trials, in which each thread does `work`.
static double rate(Pool *pool, PoolTask *task, void *context, double work) {
    uint64_t best = UINT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t began = uv_hrtime();
        pool_run(pool, THREADS, task, context);
        uint64_t took = uv_hrtime() - began;
        best = MIN(best, took);
    }
    return 1e9 * THREADS * work / (double)best;
}

int main(void) {
    const size_t bytes = (size_t)THREADS * STREAMS * STREAM_BYTES;
    const double products = (double)STEPS * SUMS * PRODUCTS;
    Error error;
    Pool *pool = pool_create(THREADS, (Heartbeat){0}, &error);
    void *memory = pages_alloc(bytes);
    if (!pool || !memory) return EXIT_FAILURE;
    memset(memory, 1, bytes);
    printf("{\"memory\": %.3g, ", rate(pool, read_streams, memory, (double)STREAMS * STREAM_BYTES));
    PoolTask *task = isa_runs_here(ISA_AVX512) ? multiply_with_vnni : multiply_either;
    printf("\"nibbles\": %.3g, ", rate(pool, task, &(bool){false}, products));
    printf("\"bytes\": %.3g}\n", rate(pool, task, &(bool){true}, products));
    pages_free(memory, bytes);
    pool_free(pool);
    return EXIT_SUCCESS;
}
