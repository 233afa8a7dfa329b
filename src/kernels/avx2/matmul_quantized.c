// Quantized weights times 8-bit activations, summed in 16 bits for as long as they fit.
//
// With an offset a sum starts from the activations' bias and may wrap on its way, but it ends on
// the true signed sum, which fits.
#include <assert.h>

#include "kernels/x86/eights.h"

enum { TILE_TOKENS = 4, PANEL_COLUMNS = 1024 };

// vpmaddubsw saturates on full bytes, so weights that fill one are multiplied as two pieces. The
// lower has this many bits, which leaves the upper with the offset that the input's bias cancels.
INLINE int lower_bits(WeightType type) {
    return value_offset(type) < 128 ? 0 : has_groups(type) ? 2 : 4;
}

// A run is as many parts as cannot overflow 16 bits. Its sum is then widened and scaled.
INLINE int run_parts(WeightType type) {
    return type == TYPE_Q5_1 || (has_groups(type) && type != TYPE_Q4_K) ? 1 : 2;
}

INLINE __m256i run_start(WeightType type, const void *x, int run) {
    const int offset = value_offset(type) >> lower_bits(type);
    if (!offset) return _mm256_setzero_si256();
    if (has_groups(type)) return broadcast_32(((const Input256 *)x)->bias[run]);
    __m256i bias = broadcast_32(((const Input32 *)x)->bias);
    return offset == INPUT_32_OFFSET ? bias : _mm256_add_epi16(bias, bias);
}

// In both halves of each lane.
INLINE __m256i widen_scale(WeightType type, const Groups *groups, int group) {
    return pick_halves(type, groups->scales[group / 4], group % 4, group % 4);
}

INLINE Words piece_of(WeightType type, Words values, bool lower) {
    const int bits = lower_bits(type);
    if (!bits) return values;
    return lower ? move_bits(values, 0, 0, bits) : move_bits(values, bits, 0, 8 - bits);
}

// The upper piece of unpack_vector's weights, which may be all of them, or the lower.
INLINE __m256i unpack_piece(WeightType type, const Packed *packed, int part, int i, bool lower) {
    if (type == TYPE_IQ4_NL || type == TYPE_IQ4_XS)
        return (__m256i)look_up(piece_of(type, value_table(type), lower), packed, part, i);
    return (__m256i)piece_of(type, unpack_vector(type, packed, part, i), lower);
}

INLINE __m256i multiply_add(__m256i sum, __m256i weights, __m256i inputs) {
    return _mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, inputs));
}

INLINE __m256i add_scaled(__m256i total, __m256i sum, __m256i scale) {
    return _mm256_add_epi32(total, _mm256_madd_epi16(sum, scale));
}

INLINE __m256i add_pieces(WeightType type, __m256i total, const __m256i sums[2], __m256i scale) {
    total = add_scaled(total, sums[0], _mm256_slli_epi16(scale, lower_bits(type)));
    return add_scaled(total, sums[1], scale);
}

// ---- One token ----

INLINE __m256i dot_block(WeightType type, const Lanes *lanes, Packed packed, const __m256i *scales,
                         const void *x) {
    const int parts = layout_of(type).parts, pieces = lower_bits(type) ? 2 : 1;
    __m256i total = _mm256_setzero_si256(), sums[2] = {total, total};
    UNROLL
    for (int n = 0; n < parts; n++) {
        prefetch_share(type, lanes, n);
        int part = load_part(type, lanes, n, &packed), run = part / run_parts(type);
        if (part % run_parts(type) == 0) {
            sums[0] = run_start(type, x, run);
            sums[1] = _mm256_setzero_si256();
        }
        UNROLL
        for (int i = 0; i < 4; i++) {
            __m256i inputs = input_vector(type, x, 4 * part + i);
            if (pieces == 2) {
                sums[1] = multiply_add(sums[1], unpack_piece(type, &packed, part, i, true), inputs);
                PIN(sums[1]);
            }
            sums[0] = multiply_add(sums[0], unpack_piece(type, &packed, part, i, false), inputs);
            SETTLE(sums[0]);
        }
        if ((part + 1) % run_parts(type)) continue;
        __m256i scale =
            has_groups(type) ? scales[part / layout_of(type).group_parts] : _mm256_set1_epi16(1);
        total =
            pieces == 2 ? add_pieces(type, total, sums, scale) : add_scaled(total, sums[0], scale);
        SETTLE(total);
    }
    return total;
}

// ---- Several tokens ----

// A tile has two vectors of weights, its sides: sixteen rows, or both pieces of eight.
INLINE int tile_sides(WeightType type) {
    return lower_bits(type) ? 1 : 2;
}

typedef struct {
    Fold folds[2];
    __m256i min_pairs[2][8], run_scales[16][2], values[64][2];
} Panel256;

typedef struct {
    Fold folds[2];
    __m256i values[8][2];
} Panel32;

static_assert(PANEL_COLUMNS / 32 * sizeof(Panel32) <= MATMUL_SCRATCH_BYTES, "the panel must fit");

// One unpacked block of a tile's rows.
typedef struct {
    Fold *folds;
    __m256i (*min_pairs)[8], (*run_scales)[2], (*values)[2];
} PanelBlock;

INLINE PanelBlock panel_block(WeightType type, void *panel, size_t index) {
    Panel32 *small = (Panel32 *)panel + index;
    if (!has_groups(type)) return (PanelBlock){small->folds, NULL, NULL, small->values};
    Panel256 *large = (Panel256 *)panel + index;
    return (PanelBlock){large->folds, large->min_pairs, large->run_scales, large->values};
}

INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side) {
    const int parts = layout_of(type).parts, runs = has_groups(type) ? parts / run_parts(type) : 0;
    PanelBlock block = panel_block(type, panel, index);
    Packed packed;
    const Head head = load_head(type, lanes, &packed);
    block.folds[side].scale = head.fold.scale;
    if (layout_of(type).has_min) block.folds[side].min = head.fold.min;
    const int pairs = min_pair_count(type);
    // NOLINTBEGIN(*NullDereference): a block of 32 has no pairs and no runs to store
    UNROLL
    for (int pair = 0; pair < pairs; pair++)
        block.min_pairs[side][pair] = group_pair(type, head.groups.mins, pair);
    UNROLL
    for (int run = 0; run < runs; run++)
        block.run_scales[run][side] =
            widen_scale(type, &head.groups, run * group_count(type) / runs);
    // NOLINTEND(*NullDereference)
    UNROLL
    for (int n = 0; n < parts; n++) {
        int part = load_part(type, lanes, n, &packed);
        UNROLL
        for (int i = 0; i < 4; i++) {
            block.values[4 * part + i][side] = unpack_piece(type, &packed, part, i, false);
            if (lower_bits(type))
                block.values[4 * part + i][1] = unpack_piece(type, &packed, part, i, true);
        }
    }
}

INLINE TileShape tile_shape(WeightType type) {
    return (TileShape){8 * tile_sides(type), TILE_TOKENS, block_columns(type), PANEL_COLUMNS};
}

// The inner loop of prefill: one run's 16-bit sums, for both sides and every token.
INLINE void sum_run(WeightType type, PanelBlock block, const uint8_t *const x[TILE_TOKENS],
                    size_t at, int run, __m256i sums[TILE_TOKENS][2]) {
    const int vectors = 4 * run_parts(type);
    UNROLL
    for (int t = 0; t < TILE_TOKENS; t++) {
        sums[t][0] = run_start(type, x[t] + at, run);
        sums[t][1] = lower_bits(type) ? _mm256_setzero_si256() : sums[t][0];
    }
    UNROLL
    for (int i = 0; i < vectors; i++) {
        const __m256i *sides = block.values[run * vectors + i];
        __m256i left = sides[0], right = sides[1];
        UNROLL
        for (int t = 0; t < TILE_TOKENS; t++) {
            __m256i inputs = input_vector(type, x[t] + at, run * vectors + i);
            sums[t][0] = multiply_add(sums[t][0], left, inputs);
            sums[t][1] = multiply_add(sums[t][1], right, inputs);
            PIN(sums[t][0]);
            PIN(sums[t][1]);
        }
    }
}

INLINE void multiply_tile(WeightType type, const void *panel, const Tile *tile) {
    const Tile own = *tile; // the stores cannot alias a copy
    const uint8_t *const *x = own.inputs;
    const int runs = layout_of(type).parts / run_parts(type), sides = tile_sides(type);
    const int pairs = min_pair_count(type);
    for (size_t b = 0, at = 0; b < own.blocks; b++, at += input_bytes(type)) {
        PanelBlock block = panel_block(type, (void *)panel, b);
        __m256i totals[TILE_TOKENS][2], sums[TILE_TOKENS][2];
        UNROLL
        for (int i = 0; i < 2 * TILE_TOKENS; i++) totals[i / 2][i % 2] = _mm256_setzero_si256();
        for (int run = 0; run < runs; run++) {
            sum_run(type, block, x, at, run, sums);
            UNROLL
            for (int i = 0; i < sides * TILE_TOKENS; i++) {
                int t = i / sides, side = i % sides;
                __m256i scale =
                    has_groups(type) ? block.run_scales[run][side] : _mm256_set1_epi16(1);
                totals[t][side] = lower_bits(type)
                                      ? add_pieces(type, totals[t][0], sums[t], scale)
                                      : add_scaled(totals[t][side], sums[t][side], scale);
            }
        }
        UNROLL
        for (int i = 0; i < sides * TILE_TOKENS; i++) {
            int t = i / sides, side = i % sides;
            float *out = own.out + t * own.out_stride + 8 * side;
            __m256i mins = _mm256_setzero_si256();
            UNROLL
            for (int pair = 0; pair < pairs; pair++)
                mins = add_min_pair(type, mins, block.min_pairs[side][pair], x[t] + at, pair);
            _mm256_storeu_ps(out, fold_block(type, _mm256_loadu_ps(out), totals[t][side], mins,
                                             &block.folds[side], x[t] + at));
        }
    }
}

void avx2_matmul_quantized(const Matmul *task) {
    matmul_quantized(task);
}
