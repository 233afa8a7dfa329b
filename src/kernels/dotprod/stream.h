// One token, straight from the mapped file. Each row is multiplied as it lies, and pairwise
// additions then bring a quad's sums into one vector.
#pragma once

#include "kernels/neon/fold.h"
#include "kernels/tiling.h"

enum { PREFETCH_BYTES = 512 };

INLINE int32x4_t dot_group(WeightType type, const Quad *quad, int group, const void *x) {
    const int parts = layout_of(type).group_parts;
    int32x4_t sums[4];
    UNROLL
    for (int r = 0; r < 4; r++) {
        sums[r] = fresh_zero();
        UNROLL
        for (int p = 0; p < parts; p++)
            sums[r] = vdotq_s32(sums[r], unpack_part(type, quad->blocks[r], group * parts + p),
                                input_part(type, x, group * parts + p));
    }
    return vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3]));
}

INLINE float32x4_t add_block_32(WeightType type, float32x4_t out, const Quad *quad,
                                const Input32 *x) {
    Fold fold = unpack_fold(type, quad);
    int32x4_t sum = dot_group(type, quad, 0, x);
    if (has_offset(type)) sum += x->start;
    return fold_32(type, out, vcvtq_f32_s32(sum), &fold, vdupq_n_f32(x->scale),
                   vdupq_n_f32(x->sum));
}

INLINE float32x4_t add_block_256(WeightType type, float32x4_t out, const Quad *quad,
                                 const Input256 *x) {
    const int count = group_count(type);
    const Groups groups = load_groups(type, quad);
    int32x4_t total = vdupq_n_s32(0);
    UNROLL
    for (int group = 0; group < count; group++) {
        total += dot_group(type, quad, group, x) * group_scale(&groups, group);
        SETTLE(total);
    }
    Fold fold = unpack_fold(type, quad);
    return fold_256(type, out, total, &fold, groups.mins, x);
}

// Each lane takes a quarter of the rows, since memory is fastest with several long streams.
INLINE void multiply_vector(WeightType type, const Matmul *task) {
    const Layout layout = layout_of(type);
    const size_t blocks = task->columns / block_columns(type), spacing = DIVIDE_UP(task->rows, 4);
    for (size_t first = 0; first < spacing; first++) {
        Quad quad = quad_at(task, blocks * layout.block_bytes, first, spacing);
        const uint8_t *x = task->inputs;
        float32x4_t out = vdupq_n_f32(0);
        for (size_t b = 0; b < blocks; b++, x += input_bytes(type)) {
            quad_prefetch(type, &quad, PREFETCH_BYTES);
            out = has_groups(type) ? add_block_256(type, out, &quad, (const Input256 *)x)
                                   : add_block_32(type, out, &quad, (const Input32 *)x);
            quad_advance(&quad, layout.block_bytes);
        }
        UNROLL
        for (int i = 0; i < 4; i++)
            if (first + i * spacing < task->rows) task->out[first + i * spacing] = out[i];
    }
}
