// Reads bytes from LANES weight rows, transposed so that a 32-bit lane is a row.
#pragma once

#include "kernels/x86/wide.h"

typedef uint32_t Words __attribute__((vector_size(sizeof(Ints))));

// Each 128 bits of in[i] hold sixteen bytes of one row: row i, and every fourth after it.
INLINE void transpose(const Ints in[4], Words out[4]) {
    Ints low01 = WIDE(unpacklo_epi32)(in[0], in[1]), low23 = WIDE(unpacklo_epi32)(in[2], in[3]);
    Ints high01 = WIDE(unpackhi_epi32)(in[0], in[1]), high23 = WIDE(unpackhi_epi32)(in[2], in[3]);
    out[0] = (Words)WIDE(unpacklo_epi64)(low01, low23);
    out[1] = (Words)WIDE(unpackhi_epi64)(low01, low23);
    out[2] = (Words)WIDE(unpacklo_epi64)(high01, high23);
    out[3] = (Words)WIDE(unpackhi_epi64)(high01, high23);
}

#if VECTOR_BITS == 512

// Sixteen pointers would not fit the registers, so the rows are evenly spaced, and all must exist.
typedef struct {
    const uint8_t *first;
    size_t stride;
    size_t offset; // of the block within each row
    size_t ahead;  // how many bytes after it to ask memory for
} Lanes;

// The stride is hidden, or the compiler would keep each of its multiples.
INLINE const uint8_t *lane_block(const Lanes *lanes, int lane) {
    size_t stride = lanes->stride;
    HIDE(stride);
    return lanes->first + lanes->offset + lane * stride;
}

// Gives the row, and moves on to the next.
INLINE const void *next_row(const Lanes *lanes, const uint8_t **row, size_t at) {
    const uint8_t *now = *row;
    HIDE(now);
    *row = now + lanes->stride;
    return now + at;
}

INLINE void prefetch_octet(const Lanes *lanes, int octet) {
    const uint8_t *row = lane_block(lanes, 8 * octet);
    UNROLL
    for (int i = 0; i < 8; i++) prefetch(next_row(lanes, &row, 0), lanes->ahead);
}

// Sixteen bytes of each row, as four vectors.
INLINE void load_transposed(const Lanes *lanes, size_t at, Words out[4]) {
    const uint8_t *row = lane_block(lanes, 0);
    Ints in[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        in[i] = _mm512_castsi128_si512(_mm_loadu_si128(next_row(lanes, &row, at)));
    UNROLL
    for (int i = 0; i < 4; i++)
        in[i] = _mm512_inserti32x4(in[i], _mm_loadu_si128(next_row(lanes, &row, at)), 1);
    UNROLL
    for (int i = 0; i < 4; i++)
        in[i] = _mm512_inserti32x4(in[i], _mm_loadu_si128(next_row(lanes, &row, at)), 2);
    UNROLL
    for (int i = 0; i < 4; i++)
        in[i] = _mm512_inserti32x4(in[i], _mm_loadu_si128(next_row(lanes, &row, at)), 3);
    transpose(in, out);
}

// Thirty-two bytes of each row, in as few loads as sixteen take.
INLINE void load_adjoining(const Lanes *lanes, size_t at, Words first[4], Words second[4]) {
    const uint8_t *row = lane_block(lanes, 0);
    Ints pairs[2][4], firsts[4], seconds[4];
    UNROLL
    for (int octet = 0; octet < 2; octet++) {
        Ints *in = pairs[octet];
        UNROLL
        for (int i = 0; i < 4; i++)
            in[i] = _mm512_castsi256_si512(_mm256_loadu_si256(next_row(lanes, &row, at)));
        UNROLL
        for (int i = 0; i < 4; i++)
            in[i] = _mm512_inserti64x4(in[i], _mm256_loadu_si256(next_row(lanes, &row, at)), 1);
    }
    UNROLL
    for (int i = 0; i < 4; i++) {
        firsts[i] = _mm512_shuffle_i32x4(pairs[0][i], pairs[1][i], _MM_SHUFFLE(2, 0, 2, 0));
        seconds[i] = _mm512_shuffle_i32x4(pairs[0][i], pairs[1][i], _MM_SHUFFLE(3, 1, 3, 1));
    }
    transpose(firsts, first);
    transpose(seconds, second);
}

#else

typedef struct {
    const uint8_t *rows[LANES];
    size_t offset, ahead;
} Lanes;

INLINE const uint8_t *lane_block(const Lanes *lanes, int lane) {
    size_t offset = lanes->offset;
    HIDE(offset);
    return lanes->rows[lane] + offset;
}

INLINE void prefetch_octet(const Lanes *lanes, int octet) {
    size_t offset = lanes->offset + lanes->ahead;
    HIDE(offset);
    UNROLL
    for (int i = 0; i < 8; i++) prefetch(lanes->rows[8 * octet + i], offset);
}

INLINE void load_transposed(const Lanes *lanes, size_t at, Words out[4]) {
    size_t offset = lanes->offset;
    HIDE(offset);
    Ints in[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        in[i] = _mm256_loadu2_m128i((const void *)(lanes->rows[i + 4] + offset + at),
                                    (const void *)(lanes->rows[i] + offset + at));
    transpose(in, out);
}

#endif
