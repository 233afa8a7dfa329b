// Walks quantized weights eight rows at a time: to multiply one token, and to pack a panel. The
// including file defines the two functions declared here, and tiling.h's two for a tile.
#pragma once

#include "kernels/tiling.h"
#include "kernels/x86/unpack.h"

enum { PREFETCH_BYTES = 256 };

// Each lane's integer sum, with its groups scaled.
INLINE __m256i dot_block(WeightType type, const Lanes *lanes, const Head *head, const void *x);
// Fills rows 8 * side to 8 * side + 7 of one of the panel's blocks.
INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side);

INLINE __m256i broadcast_32(const void *four_bytes) {
    return _mm256_set1_epi32(word_at(four_bytes));
}

INLINE size_t input_bytes(WeightType type) {
    return layout_of(type).slabs == 1 ? sizeof(Input32) : sizeof(Input256);
}

INLINE const int8_t *input_values(WeightType type, const void *x) {
    return layout_of(type).slabs == 1 ? ((const Input32 *)x)->values
                                      : ((const Input256 *)x)->values;
}

INLINE __m256i input_vector(WeightType type, const void *x, int vector) {
    return broadcast_32(input_values(type, x) + 4 * vector);
}

// What it takes to fold a block's integer sum into the output.
typedef struct {
    __m256 scale, min;
    __m256i min_pairs[4];
} Fold;

INLINE void prepare_fold(WeightType type, const Head *head, Fold *fold) {
    fold->scale = head->scale;
    if (!layout_of(type).has_min) return;
    fold->min = head->min;
    UNROLL
    for (int pair = 0; pair < layout_of(type).slabs / 2; pair++)
        fold->min_pairs[pair] = byte_pair(head->group_mins, pair);
}

INLINE __m256 fold_block(WeightType type, __m256 out, __m256i sum, const Fold *fold,
                         const void *x) {
    __m256 x_scale = _mm256_broadcast_ss(x);
    out = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), _mm256_mul_ps(fold->scale, x_scale), out);
    if (!layout_of(type).has_min) return out;
    if (layout_of(type).slabs == 1)
        return _mm256_fmadd_ps(fold->min, _mm256_set1_ps(((const Input32 *)x)->sum), out);
    __m256i mins = _mm256_setzero_si256();
    UNROLL
    for (int pair = 0; pair < 4; pair++) {
        __m256i sums = broadcast_32(((const Input256 *)x)->sums + 2 * pair);
        mins = _mm256_add_epi32(mins, _mm256_madd_epi16(fold->min_pairs[pair], sums));
    }
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(mins), _mm256_mul_ps(fold->min, x_scale), out);
}

// Lane i reads row first + i * spacing. Lanes past the end repeat the last row.
INLINE Lanes lanes_at(const Matmul *task, size_t row_bytes, size_t first, size_t spacing) {
    Lanes lanes = {.offset = 0};
    UNROLL
    for (int i = 0; i < 8; i++)
        lanes.rows[i] = task->weights + MIN(first + i * spacing, task->rows - 1) * row_bytes;
    return lanes;
}

// Asks for what lies `distance` bytes after each lane's block. Small blocks share a cache line.
INLINE void prefetch_block(WeightType type, const Lanes *lanes, size_t distance) {
    const size_t size = layout_of(type).block_bytes;
    if (lanes->offset % CACHE_LINE >= size) return;
    UNROLL
    for (int i = 0; i < 8; i++) {
        UNROLL
        for (size_t line = 0; line < size; line += CACHE_LINE)
            prefetch(lanes->rows[i], lanes->offset + distance + line);
    }
}

// Each lane takes an eighth of the rows, since memory is fastest with several long streams.
INLINE void multiply_vector(WeightType type, const Matmul *task) {
    const Layout layout = layout_of(type);
    size_t row_bytes = task->columns / (32 * layout.slabs) * layout.block_bytes;
    size_t spacing = DIVIDE_UP(task->rows, 8);
    for (size_t first = 0; first < spacing; first++) {
        Lanes lanes = lanes_at(task, row_bytes, first, spacing);
        const uint8_t *x = task->inputs;
        __m256 out = _mm256_setzero_ps();
        for (; lanes.offset < row_bytes; lanes.offset += layout.block_bytes) {
            prefetch_block(type, &lanes, PREFETCH_BYTES);
            Head head = unpack_head(type, &lanes);
            __m256i sum = dot_block(type, &lanes, &head, x);
            Fold fold;
            prepare_fold(type, &head, &fold);
            out = fold_block(type, out, sum, &fold, x);
            x += input_bytes(type);
        }
        float outs[8];
        _mm256_storeu_ps(outs, out);
        for (size_t i = 0, row = first; i < 8 && row < task->rows; i++, row += spacing)
            task->out[row] = outs[i];
    }
}

INLINE void pack_panel(WeightType type, const Matmul *task, PanelPlace place) {
    const Layout layout = layout_of(type);
    size_t row_bytes = task->columns / (32 * layout.slabs) * layout.block_bytes;
    for (int side = 0; side < (int)tile_shape(type).rows / 8; side++) {
        Lanes lanes = lanes_at(task, row_bytes, place.row + 8 * side, 1);
        for (size_t b = 0; b < place.blocks; b++) {
            lanes.offset = (place.first_block + b) * layout.block_bytes;
            prefetch_block(type, &lanes, tile_shape(type).rows * row_bytes);
            pack_block(type, &lanes, task->scratch, b, side);
        }
    }
}
