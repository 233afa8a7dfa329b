// Walks quantized weights eight rows at a time: to multiply one token, and to pack a panel. The
// including file defines the two functions declared here, and tiling.h's two for a tile.
#pragma once

#include "kernels/tiling.h"
#include "kernels/x86/unpack.h"

enum { PREFETCH_BYTES = 256 };

// Each lane's integer sum, with its groups scaled.
INLINE __m256i dot_block(WeightType type, const Lanes *lanes, const void *x);
// Fills rows 8 * side to 8 * side + 7 of one of the panel's blocks.
INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side);

INLINE __m256i broadcast_32(const void *four_bytes) {
    return _mm256_set1_epi32(word_at(four_bytes));
}

INLINE __m256i input_vector(WeightType type, const void *x, int vector) {
    return broadcast_32(input_values(type, x) + 4 * vector);
}

// Group scales that fill four vectors are loaded twice, so that only half of them take registers.
INLINE bool needs_groups(WeightType type, int n) {
    return has_groups(type) && n % (8 * layout_of(type).group_parts) == 0;
}

// How many vectors hold a block's minimums, two to a lane, and the input's sums that they multiply.
INLINE int min_pair_count(WeightType type) {
    return layout_of(type).has_min ? group_count(type) / 2 : 0;
}

INLINE const int16_t *group_sums(WeightType type, const Input256 *x) {
    return layout_of(type).group_parts == 1 ? x->part_sums : x->sums;
}

INLINE void unpack_min_pairs(WeightType type, const Groups *groups, __m256i min_pairs[8]) {
    const int pairs = min_pair_count(type);
    UNROLL
    for (int pair = 0; pair < pairs; pair++) min_pairs[pair] = group_pair(type, groups->mins, pair);
}

INLINE __m256 fold_block(WeightType type, __m256 out, __m256i sum, const Fold *fold,
                         const __m256i *min_pairs, const void *x) {
    __m256 x_scale = _mm256_broadcast_ss(x);
    out = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), _mm256_mul_ps(fold->scale, x_scale), out);
    if (!layout_of(type).has_min) return out;
    if (!has_groups(type))
        return _mm256_fmadd_ps(fold->min, _mm256_set1_ps(((const Input32 *)x)->sum), out);
    const int pairs = min_pair_count(type);
    __m256i mins = _mm256_setzero_si256();
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        __m256i sums = broadcast_32(group_sums(type, x) + 2 * pair);
        mins = _mm256_add_epi32(mins, _mm256_madd_epi16(min_pairs[pair], sums));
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
    size_t row_bytes = task->columns / block_columns(type) * layout.block_bytes;
    size_t spacing = DIVIDE_UP(task->rows, 8);
    for (size_t first = 0; first < spacing; first++) {
        Lanes lanes = lanes_at(task, row_bytes, first, spacing);
        const uint8_t *x = task->inputs;
        __m256 out = _mm256_setzero_ps();
        for (; lanes.offset < row_bytes; lanes.offset += layout.block_bytes) {
            HIDE(lanes.offset);
            prefetch_block(type, &lanes, PREFETCH_BYTES);
            __m256i sum = dot_block(type, &lanes, x), min_pairs[8];
            Groups groups = load_groups(type, &lanes);
            unpack_min_pairs(type, &groups, min_pairs);
            Fold fold = unpack_fold(type, &lanes);
            out = fold_block(type, out, sum, &fold, min_pairs, x);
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
    size_t row_bytes = task->columns / block_columns(type) * layout.block_bytes;
    for (int side = 0; side < (int)tile_shape(type).rows / 8; side++) {
        Lanes lanes = lanes_at(task, row_bytes, place.row + 8 * side, 1);
        for (size_t b = 0; b < place.blocks; b++) {
            lanes.offset = (place.first_block + b) * layout.block_bytes;
            prefetch_block(type, &lanes, tile_shape(type).rows * row_bytes);
            pack_block(type, &lanes, task->scratch, b, side);
        }
    }
}
