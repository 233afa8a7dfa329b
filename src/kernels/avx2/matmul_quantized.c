// Quantized weights times 8-bit activations, summed in 16 bits for as long as they fit.
//
// With an offset a sum starts from the activations' bias and may wrap on its way, but it ends on
// the true signed sum, which fits.
#define VECTOR_BITS 256

#include <assert.h>

#include "kernels/x86/streams.h"

enum { TILE_TOKENS = 4, PANEL_COLUMNS = 1024 };

// vpmaddubsw saturates on an unsigned weight that fills a byte. Such weights stay signed: their
// magnitudes multiply inputs that have taken their signs, and each product is widened at once.
INLINE bool fills_byte(WeightType type) {
    return value_offset(type) == 128;
}

typedef struct {
    __m256i values, magnitudes; // the second only if they fill a byte
} Weights;

INLINE Weights unpack_weights(WeightType type, const Packed *packed, int part, int i) {
    if (!fills_byte(type))
        return (Weights){.values = (__m256i)unpack_vector(type, packed, part, i)};
    __m256i values = (__m256i)signed_vector(type, packed, part, i);
    return (Weights){values, _mm256_abs_epi8(values)};
}

// A run is as many parts as cannot overflow 16 bits. Its sum is then widened and scaled.
INLINE int run_parts(WeightType type) {
    if (fills_byte(type) || type == TYPE_Q4_K) return 2;
    return type == TYPE_Q5_1 || has_groups(type) ? 1 : 2;
}

INLINE __m256i run_start(WeightType type, const void *x, int run) {
    const int offset = value_offset(type);
    if (!offset || fills_byte(type)) return _mm256_setzero_si256();
    if (has_groups(type)) return broadcast_32(((const Input256 *)x)->bias[run]);
    __m256i bias = broadcast_32(((const Input32 *)x)->bias);
    return offset == INPUT_32_OFFSET ? bias : _mm256_add_epi16(bias, bias);
}

// In both halves of each lane.
INLINE __m256i widen_scale(WeightType type, const Groups *groups, int group) {
    return pick_halves(type, groups->scales[group / 4], group % 4, group % 4);
}

// `scale` is that of the run's group, if the type has groups.
INLINE __m256i add_scaled(WeightType type, __m256i total, __m256i sum, const __m256i *scale) {
    return _mm256_add_epi32(
        total, _mm256_madd_epi16(sum, has_groups(type) ? *scale : _mm256_set1_epi16(1)));
}

INLINE __m256i multiply_add(WeightType type, __m256i sum, Weights weights, __m256i inputs,
                            const __m256i *scale) {
    if (!fills_byte(type))
        return _mm256_add_epi16(sum, _mm256_maddubs_epi16(weights.values, inputs));
    inputs = _mm256_sign_epi8(inputs, weights.values);
    return add_scaled(type, sum, _mm256_maddubs_epi16(weights.magnitudes, inputs), scale);
}

INLINE __m256i end_run(WeightType type, __m256i total, __m256i sum, const __m256i *scale) {
    return fills_byte(type) ? _mm256_add_epi32(total, sum) : add_scaled(type, total, sum, scale);
}

// ---- Streams ----

INLINE void dot_block(WeightType type, const Lanes *lanes, Packed *packed, const __m256i *scales,
                      const uint8_t *const x[], int tokens, __m256i *totals) {
    const int parts = layout_of(type).parts;
    __m256i sums[MOST_STREAM_TOKENS];
    UNROLL
    for (int n = 0; n < parts; n++) {
        prefetch_share(type, lanes, n);
        int part = load_part(type, lanes, n, packed), run = part / run_parts(type);
        const __m256i *scale = &scales[part / layout_of(type).group_parts];
        FOR_EACH_TOKEN(t, tokens) {
            if (part % run_parts(type) == 0) sums[t] = run_start(type, x[t], run);
        }
        UNROLL
        for (int i = 0; i < 4; i++) {
            Weights weights = unpack_weights(type, packed, part, i);
            FOR_EACH_TOKEN(t, tokens) {
                __m256i values = input_vector(type, x[t], 4 * part + i);
                sums[t] = multiply_add(type, sums[t], weights, values, scale);
                SETTLE(sums[t]);
            }
        }
        if ((part + 1) % run_parts(type)) continue;
        FOR_EACH_TOKEN(t, tokens) {
            __m256i total = n < run_parts(type) ? _mm256_setzero_si256() : totals[t];
            total = end_run(type, total, sums[t], scale);
            SETTLE(total);
            totals[t] = total;
        }
    }
}

// ---- Panels ----

// A tile has two sides, each of eight rows. A panel's block is a list of lines, with a vector for
// each side.
typedef __m256i Line[2];

typedef struct {
    int values, magnitudes, run_scales, min_pairs, count; // the lines at which they start
} Lines;
enum { LINE_SCALE, LINE_MIN };

INLINE Lines lines_of(WeightType type) {
    const int vectors = 4 * layout_of(type).parts;
    Lines lines = {.values = LINE_MIN + 1};
    lines.magnitudes = lines.values + vectors;
    lines.run_scales = lines.magnitudes + (fills_byte(type) ? vectors : 0);
    lines.min_pairs = lines.run_scales + (has_groups(type) ? 16 / run_parts(type) : 0);
    lines.count = lines.min_pairs + min_pair_count(type);
    return lines;
}

// No block has as many lines as columns.
static_assert(PANEL_COLUMNS * sizeof(Line) <= MATMUL_SCRATCH_BYTES, "the panel must fit");

INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side) {
    const Lines at = lines_of(type);
    const int parts = layout_of(type).parts, runs = at.min_pairs - at.run_scales;
    const int pairs = min_pair_count(type);
    Line *lines = (Line *)panel + index * at.count;
    Packed packed;
    const Head head = load_head(type, lanes, &packed);
    lines[LINE_SCALE][side] = _mm256_castps_si256(head.fold.scale);
    if (layout_of(type).has_min) lines[LINE_MIN][side] = _mm256_castps_si256(head.fold.min);
    UNROLL
    for (int pair = 0; pair < pairs; pair++)
        lines[at.min_pairs + pair][side] = group_pair(type, head.groups.mins, pair);
    UNROLL
    for (int run = 0; run < runs; run++)
        lines[at.run_scales + run][side] =
            widen_scale(type, &head.groups, run * group_count(type) / runs);
    UNROLL
    for (int n = 0; n < parts; n++) {
        prefetch_share(type, lanes, n);
        int part = load_part(type, lanes, n, &packed);
        UNROLL
        for (int i = 0; i < 4; i++) {
            Weights weights = unpack_weights(type, &packed, part, i);
            lines[at.values + 4 * part + i][side] = weights.values;
            if (fills_byte(type)) lines[at.magnitudes + 4 * part + i][side] = weights.magnitudes;
        }
    }
}

INLINE TileShape tile_shape(WeightType type) {
    return (TileShape){16, TILE_TOKENS, block_columns(type),
                       fills_byte(type) ? PANEL_COLUMNS / 2 : PANEL_COLUMNS};
}

// The inner loop of prefill: one run's sums, for both sides and every token.
INLINE void sum_run(WeightType type, const Line *lines, const uint8_t *const x[TILE_TOKENS],
                    size_t offset, int run, __m256i sums[TILE_TOKENS][2]) {
    const Lines at = lines_of(type);
    const int vectors = 4 * run_parts(type);
    FOR_EACH_TOKEN(t, TILE_TOKENS) sums[t][0] = sums[t][1] = run_start(type, x[t] + offset, run);
    UNROLL
    for (int i = 0; i < vectors; i++) {
        const int vector = run * vectors + i;
        Weights sides[2] = {0};
        FOR_EACH_SIDE(side) {
            sides[side].values = lines[at.values + vector][side];
            if (fills_byte(type)) sides[side].magnitudes = lines[at.magnitudes + vector][side];
        }
        FOR_EACH_TOKEN(t, TILE_TOKENS) {
            __m256i inputs = input_vector(type, x[t] + offset, vector);
            FOR_EACH_SIDE(side) {
                sums[t][side] = multiply_add(type, sums[t][side], sides[side], inputs,
                                             &lines[at.run_scales + run][side]);
                PIN(sums[t][side]);
                if (fills_byte(type)) SETTLE(sums[t][side]);
            }
        }
    }
}

INLINE void multiply_tile(WeightType type, const void *panel, const Tile *tile) {
    const Tile own = *tile; // the stores cannot alias a copy
    const uint8_t *const *x = own.inputs;
    const Lines at = lines_of(type);
    const int runs = layout_of(type).parts / run_parts(type), pairs = min_pair_count(type);
    const Line *lines = panel;
    for (size_t offset = 0; offset < own.blocks * input_bytes(type);
         offset += input_bytes(type), lines += at.count) {
        __m256i totals[TILE_TOKENS][2], sums[TILE_TOKENS][2];
        FOR_EACH_SUM(t, side) totals[t][side] = _mm256_setzero_si256();
        for (int run = 0; run < runs; run++) {
            sum_run(type, lines, x, offset, run, sums);
            FOR_EACH_SUM(t, side) {
                totals[t][side] = end_run(type, totals[t][side], sums[t][side],
                                          &lines[at.run_scales + run][side]);
            }
        }
        FOR_EACH_SUM(t, side) {
            float *out = own.out + t * own.out_stride + 8 * side;
            __m256i mins = _mm256_setzero_si256();
            UNROLL
            for (int pair = 0; pair < pairs; pair++)
                mins =
                    add_min_pair(type, mins, lines[at.min_pairs + pair][side], x[t] + offset, pair);
            Fold fold = {(__m256)lines[LINE_SCALE][side], (__m256)lines[LINE_MIN][side]};
            _mm256_storeu_ps(out, fold_block(type, _mm256_loadu_ps(out), totals[t][side], mins,
                                             &fold, x[t] + offset));
        }
    }
}

void avx2_matmul_quantized(const Matmul *task) {
    const size_t done = avx2_matmul_bytes(task);
    Matmul rest = *task;
    rest.rows -= done;
    rest.weights += done * weight_row_bytes(task->type, task->columns);
    rest.out += done;
    if (rest.rows) matmul_quantized(&rest);
}
