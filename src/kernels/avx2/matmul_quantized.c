// Quantized weights times 8-bit activations, summed in 16 bits for as long as they fit.
//
// vpmaddubsw saturates on full bytes, so Q8_0 is multiplied as its two nibbles.
#include <assert.h>

#include "kernels/x86/eights.h"

enum { TILE_TOKENS = 4, PANEL_COLUMNS = 1024 };

// Where a group's 16-bit sum starts, so as to cancel the weights' offset.
INLINE __m256i group_start(WeightType type, const void *x, int group) {
    Layout layout = layout_of(type);
    if (!layout.offset) return _mm256_setzero_si256();
    if (layout.slabs > 1) return broadcast_32(((const Input256 *)x)->bias[group]);
    __m256i bias = broadcast_32(((const Input32 *)x)->bias);
    return layout.offset == INPUT_32_OFFSET ? bias : _mm256_add_epi16(bias, bias);
}

INLINE __m256i multiply_add(__m256i sum, __m256i weights, __m256i inputs) {
    return _mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, inputs));
}

INLINE __m256i join_nibbles(__m256i high, __m256i low) {
    return _mm256_add_epi32(_mm256_madd_epi16(high, _mm256_set1_epi16(16)),
                            _mm256_madd_epi16(low, _mm256_set1_epi16(1)));
}

// ---- One token ----

INLINE __m256i dot_block(WeightType type, const Lanes *lanes, const Head *head, const void *x) {
    const Layout layout = layout_of(type);
    const int group_parts = layout.group_vectors / 4;
    __m256i total = _mm256_setzero_si256(), sum = total, low_sum = total;
    UNROLL
    for (int n = 0; n < 2 * layout.slabs; n++) {
        int part = part_in_order(type, n), group = part / group_parts;
        if (part % group_parts == 0) sum = group_start(type, x, group);
        __m256i weights[4];
        unpack_values(type, lanes, part, weights);
        UNROLL
        for (int i = 0; i < 4; i++) {
            __m256i inputs = input_vector(type, x, 4 * part + i);
            if (type == TYPE_Q8_0) {
                low_sum = multiply_add(low_sum, move_bits(weights[i], 0, 0, 4), inputs);
                weights[i] = move_bits(weights[i], 4, 0, 4);
                PIN(low_sum);
            }
            sum = multiply_add(sum, weights[i], inputs);
            PIN(sum);
        }
        if ((part + 1) % group_parts == 0) {
            total = _mm256_add_epi32(total, _mm256_madd_epi16(sum, group_scale(type, head, group)));
            if (layout.slabs > 1) PIN(total);
        }
    }
    return type == TYPE_Q8_0 ? join_nibbles(sum, low_sum) : total;
}

// ---- Several tokens ----

// A tile has two vectors of weights, its sides: sixteen rows, or the nibbles of eight in Q8_0.
INLINE int tile_sides(WeightType type) {
    return type == TYPE_Q8_0 ? 1 : 2;
}

typedef struct {
    Fold folds[2];
    __m256i group_scales[16][2], values[64][2];
} Panel256;

typedef struct {
    Fold folds[2];
    __m256i values[8][2];
} Panel32;

static_assert(PANEL_COLUMNS / 32 * sizeof(Panel32) <= MATMUL_SCRATCH_BYTES, "the panel must fit");

// One unpacked block of a tile's rows.
typedef struct {
    Fold *folds;
    __m256i (*group_scales)[2], (*values)[2];
} PanelBlock;

INLINE PanelBlock panel_block(WeightType type, void *panel, size_t index) {
    Panel32 *small = (Panel32 *)panel + index;
    if (layout_of(type).slabs == 1) return (PanelBlock){small->folds, NULL, small->values};
    Panel256 *large = (Panel256 *)panel + index;
    return (PanelBlock){large->folds, large->group_scales, large->values};
}

INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side) {
    const Layout layout = layout_of(type);
    PanelBlock block = panel_block(type, panel, index);
    Head head = unpack_head(type, lanes);
    prepare_fold(type, &head, &block.folds[side]);
    const int scaled_groups = layout.slabs > 1 ? 64 / layout.group_vectors : 0;
    UNROLL
    for (int group = 0; group < scaled_groups; group++)
        block.group_scales[group][side] = group_scale(type, &head, group);
    UNROLL
    for (int part = 0; part < 2 * layout.slabs; part++) {
        __m256i weights[4];
        unpack_values(type, lanes, part, weights);
        UNROLL
        for (int i = 0; i < 4; i++) {
            __m256i *sides = block.values[4 * part + i];
            sides[side] = type == TYPE_Q8_0 ? move_bits(weights[i], 4, 0, 4) : weights[i];
            if (type == TYPE_Q8_0) sides[1] = move_bits(weights[i], 0, 0, 4);
        }
    }
}

INLINE TileShape tile_shape(WeightType type) {
    return (TileShape){8 * tile_sides(type), TILE_TOKENS, 32 * layout_of(type).slabs,
                       PANEL_COLUMNS};
}

// The inner loop of prefill: one group's 16-bit sums, for both sides and every token.
INLINE void sum_group(WeightType type, PanelBlock block, const uint8_t *const x[TILE_TOKENS],
                      size_t at, int group, __m256i sums[TILE_TOKENS][2]) {
    const int vectors = layout_of(type).group_vectors;
    UNROLL
    for (int t = 0; t < TILE_TOKENS; t++) {
        sums[t][0] = group_start(type, x[t] + at, group);
        sums[t][1] = type == TYPE_Q8_0 ? _mm256_setzero_si256() : sums[t][0];
    }
    UNROLL
    for (int i = 0; i < vectors; i++) {
        const __m256i *sides = block.values[group * vectors + i];
        __m256i left = sides[0], right = sides[1];
        UNROLL
        for (int t = 0; t < TILE_TOKENS; t++) {
            __m256i inputs = input_vector(type, x[t] + at, group * vectors + i);
            sums[t][0] = multiply_add(sums[t][0], left, inputs);
            sums[t][1] = multiply_add(sums[t][1], right, inputs);
            PIN(sums[t][0]);
            PIN(sums[t][1]);
        }
    }
}

INLINE void multiply_tile(WeightType type, const void *panel, const Tile *tile) {
    const Layout layout = layout_of(type);
    const Tile own = *tile; // the stores cannot alias a copy
    const uint8_t *const *x = own.inputs;
    const int groups = 8 * layout.slabs / layout.group_vectors;
    for (size_t b = 0, at = 0; b < own.blocks; b++, at += input_bytes(type)) {
        PanelBlock block = panel_block(type, (void *)panel, b);
        __m256i totals[TILE_TOKENS][2], sums[TILE_TOKENS][2];
        UNROLL
        for (int i = 0; i < 2 * TILE_TOKENS; i++) totals[i / 2][i % 2] = _mm256_setzero_si256();
        for (int group = 0; group < groups; group++) {
            sum_group(type, block, x, at, group, sums);
            UNROLL
            for (int i = 0; i < 2 * TILE_TOKENS; i++) {
                int t = i / 2, side = i % 2;
                __m256i scale =
                    layout.slabs > 1 ? block.group_scales[group][side] : _mm256_set1_epi16(1);
                totals[t][side] = type == TYPE_Q8_0
                                      ? join_nibbles(sums[t][0], sums[t][1])
                                      : _mm256_add_epi32(totals[t][side],
                                                         _mm256_madd_epi16(sums[t][side], scale));
            }
        }
        UNROLL
        for (int t = 0; t < TILE_TOKENS; t++) {
            UNROLL
            for (int side = 0; side < tile_sides(type); side++) {
                float *out = own.out + t * own.out_stride + 8 * side;
                _mm256_storeu_ps(out, fold_block(type, _mm256_loadu_ps(out), totals[t][side],
                                                 &block.folds[side], x[t] + at));
            }
        }
    }
}

void avx2_matmul_quantized(const Matmul *task) {
    matmul_quantized(task);
}
