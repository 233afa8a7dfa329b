// Prefill for weights that fill a byte, in three instructions for every 32 products.
//
// vpmaddubsw multiplies unsigned bytes by signed ones and adds each pair, so signs have to move
// first. That is a fourth instruction, unless it is done ahead. For a pair of columns,
//
//     x0 w0 + x1 w1 = sign(x1) (|x0| (±w0) + |x1| w1), with minus if x0 and x1 differ in sign.
//
// A lane has two pairs, so a panel holds four versions of each vector of weights, and a token
// steers the loads to those that it needs. sign(x1) goes into the vpmaddwd that widens the pair.
// As -128 has no negative, ~w0 stands for -w0, and the sum starts from the |x0| that this loses.
#define VECTOR_BITS 256

#include <assert.h>

#include "kernels/x86/unpack.h"

// A panel is one slab of up to eight sides, each of eight rows. A quad is a lane's four columns.
enum { SLAB_COLUMNS = 32, MOST_SLABS = 8, QUADS = 8, VERSIONS = 4, MOST_SIDES = 8 };
enum { MOST_TOKENS = 400 }; // what the scratch can steer, and more than the engine ever brings
enum { PREFETCH_BYTES = 128 };
static_assert(MATMUL_ROW_UNIT == 8 * MOST_SIDES / 2, "a panel is one row unit, or two");

typedef __m256i Line[MOST_SIDES];

typedef struct {
    Line versions[QUADS][VERSIONS];
    Line group_scales;
    __m256 scales[MOST_SIDES];
} Panel;

// One token's slab.
typedef struct {
    int32_t magnitudes[QUADS], signs[QUADS];
    uint32_t versions[QUADS]; // in bytes from the quad's first
    float scale;
    int32_t start;
} Steering;

typedef struct {
    Panel panel;
    Steering steering[MOST_SLABS][MOST_TOKENS];
    Line totals[MOST_TOKENS]; // of a block's earlier slabs
} Scratch;
static_assert(sizeof(Scratch) <= MATMUL_SCRATCH_BYTES, "the scratch must hold it");

typedef struct {
    size_t row, block;
    int slab;
} Place;

// NOLINTBEGIN(bugprone-macro-parentheses): `i` is a name to declare
#define FOR_EACH(i, count) \
    UNROLL                 \
    for (int i = 0; i < (count); i++)
// NOLINTEND(bugprone-macro-parentheses)

INLINE int slab_count(WeightType type) {
    return (int)block_columns(type) / SLAB_COLUMNS;
}

INLINE size_t row_bytes(WeightType type, const Matmul *task) {
    return task->columns / block_columns(type) * layout_of(type).block_bytes;
}

INLINE int32_t add_halves(__m256i halves) {
    __m256i eight = _mm256_madd_epi16(halves, _mm256_set1_epi16(1));
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    __m128i two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
    return _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_srli_epi64(two, 32)));
}

INLINE void steer_slab(const int8_t *values, Steering *out) {
    const __m256i pairs = _mm256_loadu_si256((const void *)values);
    const __m256i firsts = _mm256_slli_epi16(pairs, 8);
    const __m256i differ = _mm256_srai_epi16(pairs ^ firsts, 15);
    const int16_t step = -(int)sizeof(Line); // `differ` is -1
    const __m256i steps =
        _mm256_unpacklo_epi16(_mm256_set1_epi16(step), _mm256_set1_epi16((int16_t)(2 * step)));
    _mm256_storeu_si256((void *)out->magnitudes, _mm256_abs_epi8(pairs));
    _mm256_storeu_si256((void *)out->signs, _mm256_srai_epi16(pairs, 15) | _mm256_set1_epi16(1));
    _mm256_storeu_si256((void *)out->versions, _mm256_madd_epi16(differ, steps));
    out->start = -add_halves(_mm256_srai_epi16(firsts, 8) & differ);
}

INLINE void steer_block(WeightType type, const Matmul *task, size_t block) {
    const Matmul own = *task; // the stores cannot alias a copy
    Scratch *scratch = own.scratch;
    const uint8_t *x = own.inputs + block * input_bytes(type);
    for (size_t token = 0; token < own.tokens; token++, x += own.input_stride)
        for (int slab = 0; slab < slab_count(type); slab++) {
            Steering *steering = &scratch->steering[slab][token];
            steer_slab(input_values(type, x) + SLAB_COLUMNS * slab, steering);
            memcpy(&steering->scale, x, sizeof steering->scale);
        }
}

INLINE void pack_side(WeightType type, const Matmul *task, Place place, int side) {
    Panel *panel = &((Scratch *)task->scratch)->panel;
    Lanes lanes = {.offset = place.block * layout_of(type).block_bytes};
    FOR_EACH(i, 8) {
        lanes.rows[i] = task->weights + (place.row + 8 * side + i) * row_bytes(type, task);
    }
    Packed packed;
    const Head head = load_head(type, &lanes, &packed);
    panel->scales[side] = head.fold.scale;
    if (has_groups(type)) {
        Words on_top = head.groups.scales[place.slab / 4] << (24 - place.slab % 4 * 8);
        panel->group_scales[side] = _mm256_srai_epi32((__m256i)on_top, 24);
        lanes.offset += (size_t)place.slab * SLAB_COLUMNS / 2;
    }
    FOR_EACH(part, 2) {
        load_part(type, &lanes, part, &packed);
        FOR_EACH(i, 4) {
            const Words values = signed_vector(type, &packed, part, i);
            FOR_EACH(version, VERSIONS) {
                const uint32_t flipped = version % 2 * 0xFFU | version / 2 * 0xFF0000U;
                panel->versions[4 * part + i][version][side] = (__m256i)(values ^ flipped);
            }
        }
    }
}

INLINE void sum_slab(const Panel *panel, const Steering *x, int sides, __m256i *sums) {
    FOR_EACH(side, sides) sums[side] = _mm256_set1_epi32(x->start);
    FOR_EACH(quad, QUADS) {
        const __m256i magnitudes = _mm256_set1_epi32(x->magnitudes[quad]);
        const __m256i signs = _mm256_set1_epi32(x->signs[quad]);
        const uint8_t *version = (const uint8_t *)panel->versions + x->versions[quad];
        HIDE(version); // a load with an index would take a second slot
        const __m256i *weights = ((const Line *)version)[quad * VERSIONS];
        FOR_EACH(side, sides) {
            __m256i pairs = _mm256_maddubs_epi16(magnitudes, weights[side]);
            sums[side] = _mm256_add_epi32(sums[side], _mm256_madd_epi16(pairs, signs));
            PIN(sums[side]);
        }
    }
}

// Memory is asked for later blocks a little with each token, so that nothing ever waits for it.
INLINE void multiply_panel(WeightType type, const Matmul *task, Place place, int sides,
                           bool ends_block) {
    const Matmul own = *task;
    Scratch *scratch = own.scratch;
    const Panel *panel = &scratch->panel;
    const size_t stride = row_bytes(type, &own);
    const size_t slab = place.block * slab_count(type) + place.slab;
    const uint8_t *x = own.inputs + slab * input_bytes(type) / slab_count(type);
    const uint8_t *weights =
        own.weights + place.row * stride + slab * layout_of(type).block_bytes / slab_count(type);
    for (size_t token = 0; token < own.tokens; token++) {
        const Steering *steering = &scratch->steering[place.slab][token];
        prefetch(x, token * own.input_stride + input_bytes(type) + CACHE_LINE);
        if (token < 4 * (size_t)sides)
            FOR_EACH(i, 2) prefetch(weights, (2 * token + i) * stride + PREFETCH_BYTES);
        __m256i sums[MOST_SIDES];
        sum_slab(panel, steering, sides, sums);
        const __m256 x_scale = _mm256_set1_ps(steering->scale);
        FOR_EACH(side, sides) {
            __m256i sum = sums[side], *total = &scratch->totals[token][side];
            if (has_groups(type))
                sum = _mm256_add_epi32(_mm256_mullo_epi32(sum, panel->group_scales[side]), *total);
            if (has_groups(type)) *total = ends_block ? _mm256_setzero_si256() : sum;
            if (!ends_block) continue;
            float *out = own.out + token * own.out_stride + place.row + 8 * side;
            __m256 scale = _mm256_mul_ps(panel->scales[side], x_scale);
            _mm256_storeu_ps(out,
                             _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), scale, _mm256_loadu_ps(out)));
        }
    }
}

INLINE void multiply_block(WeightType type, const Matmul *task, size_t row, size_t block,
                           int sides) {
    for (Place place = {row, block, 0}; place.slab < slab_count(type); place.slab++) {
        for (int side = 0; side < sides; side++) pack_side(type, task, place, side);
        if (place.slab + 1 < slab_count(type))
            multiply_panel(type, task, place, sides, false);
        else
            multiply_panel(type, task, place, sides, true);
    }
}

typedef void BlockKernel(const Matmul *task, size_t row, size_t block);

INLINE void multiply_units(WeightType type, const Matmul *task, BlockKernel *narrow,
                           BlockKernel *wide) {
    Scratch *scratch = task->scratch;
    if (has_groups(type)) memset(scratch->totals, 0, task->tokens * sizeof(Line));
    for (size_t token = 0; token < task->tokens; token++)
        memset(task->out + token * task->out_stride, 0, task->rows * sizeof(float));
    for (size_t block = 0; block < task->columns / block_columns(type); block++) {
        steer_block(type, task, block);
        for (size_t row = 0; row < task->rows; row += 8 * MOST_SIDES)
            (task->rows - row > MATMUL_ROW_UNIT ? wide : narrow)(task, row, block);
    }
}

// Each tile is a function of its own, so that it has every register to itself.
#define DEFINE_KERNELS(name)                                                            \
    NOINLINE void steered_narrow_##name(const Matmul *task, size_t row, size_t block) { \
        multiply_block(TYPE_##name, task, row, block, MOST_SIDES / 2);                  \
    }                                                                                   \
    NOINLINE void steered_wide_##name(const Matmul *task, size_t row, size_t block) {   \
        multiply_block(TYPE_##name, task, row, block, MOST_SIDES);                      \
    }                                                                                   \
    static void multiply_##name(const Matmul *task) {                                   \
        multiply_units(TYPE_##name, task, steered_narrow_##name, steered_wide_##name);  \
    }

DEFINE_KERNELS(Q8_0)
DEFINE_KERNELS(IQ4_NL)
DEFINE_KERNELS(IQ4_XS)

size_t avx2_matmul_bytes(const Matmul *task) {
    static void (*const table[TYPE_COUNT])(const Matmul *) = {[TYPE_Q8_0] = multiply_Q8_0,
                                                              [TYPE_IQ4_NL] = multiply_IQ4_NL,
                                                              [TYPE_IQ4_XS] = multiply_IQ4_XS};
    // Few tokens would not repay the packing of four versions.
    if (task->tokens <= MATMUL_FEW_TOKENS || task->tokens > MOST_TOKENS) return 0;
    if (!table[task->type] || task->rows < MATMUL_ROW_UNIT) return 0;
    Matmul units = *task;
    units.rows -= task->rows % MATMUL_ROW_UNIT;
    table[task->type](&units);
    return units.rows;
}
