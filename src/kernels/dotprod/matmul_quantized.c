// The dotprod table. In a tile, a vector of weights holds four columns of four rows, and sdot
// multiplies it by one word of a token's inputs: a vector of sums is a token, and a lane is a row.
enum { SPREADS = 1 };

#include "kernels/dotprod/stream.h"
#include "kernels/neon/panel.h"

INLINE void arrange_part(const int8x16_t rows[4], int8x16_t out[4]) {
    transpose_words(rows, out);
}

INLINE void multiply_part(int32x4_t sums[QUADS][TOKENS], const int8x16_t weights[QUADS][4],
                          const int8x16_t inputs[TOKENS]) {
    UNROLL
    for (int i = 0; i < 4 * QUADS; i++) {
        int word = i / QUADS, q = i % QUADS;
        UNROLL
        for (int t = 0; t < TOKENS; t++)
            sums[q][t] = dot_word(sums[q][t], weights[q][word], inputs[t], word);
    }
}

INLINE void swap_order(int32x4_t sums[TOKENS]) {
    (void)sums;
}

INLINE int32x4_t spread_rows(int32x4_t rows, int index) {
    (void)index;
    return rows;
}

INLINE float32x4_t spread_tokens(const float tokens[TOKENS], int index) {
    return vdupq_n_f32(tokens[index]);
}

const Kernels dotprod_kernels = NEON_KERNELS("dotprod", matmul_quantized);
