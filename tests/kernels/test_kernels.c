// Every instruction set against the scalar kernels, bit for bit, and those against plain doubles.
// Buffers have their exact sizes, so that the sanitizer sees any access past an end.
#include <stdlib.h>

#include "harness.h"
#include "kernels/kernels.h"
#include "random.h"

#define FOR_EACH_TUNED(k) \
    for (size_t k##_index = 0; ((k) = kernels_at(k##_index)) != &scalar_kernels; k##_index++)

// A NaN's payload is the one thing that may differ.
static void assert_same_bits(const float *actual, const float *expected, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (float_bits(actual[i]) != float_bits(expected[i]) &&
            !(isnan(actual[i]) && isnan(expected[i])))
            fail_msg("value %zu of %zu is %a, not %a", i, count, actual[i], expected[i]);
}

static float *new_floats(Random *random, size_t count, float scale) {
    float *values = malloc(count * sizeof *values);
    assert_non_null(values);
    random_floats(random, values, count, scale);
    return values;
}

static void add_oddities(Random *random, float *values, size_t count) {
    const float oddities[] = {NAN,    INFINITY, -INFINITY, 0,     -0.0F,
                              1e-42F, 3e38F,    -7e4F,     65520, 6e-8F};
    values[random_below(random, count)] = oddities[random_below(random, COUNT_OF(oddities))];
}

static float *multiply(const Kernels *kernels, Matmul task, const float *x) {
    InputFormat format = input_format(task.type);
    task.input_stride = input_row_bytes(format, task.columns);
    uint8_t *inputs = malloc(MAX(task.tokens * task.input_stride, 1));
    if (format == INPUT_F32)
        memcpy(inputs, x, task.tokens * task.input_stride);
    else
        kernels->quantize[format](x, task.tokens * task.columns, inputs);
    task.inputs = inputs;
    task.out_stride = task.rows;
    task.out = calloc(task.tokens * task.rows, sizeof(float));
    static _Alignas(64) uint8_t scratch[MATMUL_SCRATCH_BYTES];
    task.scratch = scratch;
    kernels->matmul[format](&task);
    free(inputs);
    return task.out;
}

// Each number of tokens that has a kernel of its own comes up in turn.
static size_t tokens_for(Random *random, size_t round) {
    switch (round % 5) {
    case 0: return 1;
    case 1: return 2;
    case 2: return MATMUL_FEW_TOKENS - random_below(random, 2);
    case 3: return MATMUL_FEW_TOKENS + 1 + random_below(random, 6);
    default: return 3 + round / 5 % 6;
    }
}

static Matmul new_matmul(Random *random, WeightType type, size_t tokens, int fill) {
    size_t unit = weight_types[type].block_values;
    Matmul task = {
        .type = type,
        .rows = 1 + random_below(random, 40),
        .columns = unit * (1 + random_below(random, 2400 / unit)),
        .tokens = tokens,
    };
    uint8_t *weights = malloc(task.rows * weight_row_bytes(type, task.columns));
    random_weights(random, type, weights, task.rows * task.columns, fill);
    task.weights = weights;
    return task;
}

static void compare_products(Matmul task, const float *x) {
    float *expected = multiply(&scalar_kernels, task, x);
    const Kernels *tuned;
    FOR_EACH_TUNED(tuned) {
        float *actual = multiply(tuned, task, x);
        assert_same_bits(actual, expected, task.tokens * task.rows);
        free(actual);
    }
    free(expected);
}

TEST(matmul_gives_the_scalar_bits) {
    const int fills[] = {-1, -1, -1, 0x00, 0xFF, 0x80, 0x7F};
    Random random = {.seed = 1};
    for (WeightType type = 0; type < TYPE_COUNT; type++)
        for (size_t round = 0; round < 6 * COUNT_OF(fills); round++) {
            Matmul task = new_matmul(&random, type, tokens_for(&random, round),
                                     fills[round % COUNT_OF(fills)]);
            size_t count = task.tokens * task.columns;
            float *x = new_floats(&random, count, 10);
            for (size_t i = 0; round % 3 == 1 && i < count; i++) x[i] = round % 2 ? 1 : -1;
            if (round % 3 == 2) add_oddities(&random, x, count);
            compare_products(task, x);
            free(x);
            free((void *)task.weights);
        }
}

// Wide and narrow tiles, rows left over, and more tokens than the engine ever hands to a kernel.
TEST(large_products_give_the_scalar_bits) {
    const WeightType types[] = {TYPE_Q8_0, TYPE_IQ4_NL, TYPE_IQ4_XS};
    const struct {
        size_t rows, tokens;
        int fill;
    } cases[] = {{165, 27, -1},  {64, 25, 0x80}, {96, 26, 0x7F},
                 {64, 25, 0x00}, {32, 400, -1},  {32, 401, -1}};
    Random random = {.seed = 7};
    for (size_t round = 0; round < COUNT_OF(types) * COUNT_OF(cases); round++) {
        const size_t at = round / COUNT_OF(types);
        Matmul task = {.type = types[round % COUNT_OF(types)], .columns = 512};
        task.rows = cases[at].rows;
        task.tokens = cases[at].tokens;
        uint8_t *weights = malloc(task.rows * weight_row_bytes(task.type, task.columns));
        random_weights(&random, task.type, weights, task.rows * task.columns, cases[at].fill);
        task.weights = weights;
        float *x = new_floats(&random, task.tokens * task.columns, 10);
        // The first tokens have the largest pairs, in every mix of signs, and zeros.
        for (size_t i = 0; i < 8 * task.columns; i++) x[i] = (float)random_below(&random, 3) - 1;
        compare_products(task, x);
        free(x);
        free(weights);
    }
}

// Scales may be subnormal, huge or not finite. Rows are short, or a NaN would be in all of them.
TEST(weights_of_any_bits_give_the_scalar_bits) {
    const float scales[] = {1e-29F, 1, 1e30F};
    Random random = {.seed = 6};
    for (size_t round = 0; round < 6 * TYPE_COUNT; round++) {
        Matmul task = {.type = round / 6, .rows = 150, .tokens = tokens_for(&random, round)};
        task.columns = MAX(weight_types[task.type].block_values, 11);
        size_t size = task.rows * weight_row_bytes(task.type, task.columns);
        uint8_t *weights = malloc(size);
        for (size_t i = 0; i < size; i++) weights[i] = random_below(&random, 256);
        task.weights = weights;
        float *x = new_floats(&random, task.tokens * task.columns, scales[round % 3]);
        compare_products(task, x);
        free(x);
        free(weights);
    }
}

// Whole numbers up to 127 survive quantization exactly, which leaves only float rounding.
TEST(scalar_matmul_is_the_dot_product) {
    Random random = {.seed = 2};
    for (WeightType type = 0; type < TYPE_COUNT; type++) {
        Matmul task = new_matmul(&random, type, 1 + random_below(&random, 11), -1);
        float *x = new_floats(&random, task.tokens * task.columns, 127);
        for (size_t i = 0; i < task.tokens * task.columns; i++) x[i] = i % 32 ? rintf(x[i]) : 127;
        float *weights = new_floats(&random, task.rows * task.columns, 0);
        weights_decode(type, task.weights, task.rows * task.columns, weights);
        float *actual = multiply(&scalar_kernels, task, x);
        for (size_t i = 0; i < task.tokens * task.rows; i++) {
            double sum = 0, size = 0;
            for (size_t k = 0; k < task.columns; k++) {
                double product = (double)weights[i % task.rows * task.columns + k] *
                                 x[i / task.rows * task.columns + k];
                sum += product;
                size += fabs(product);
            }
            assert_true(fabs(actual[i] - sum) <= 1e-6 * size);
        }
        free(actual);
        free(weights);
        free(x);
        free((void *)task.weights);
    }
}

TEST(a_bad_activation_reaches_every_output) {
    Random random = {.seed = 3};
    for (size_t k = 0; kernels_at(k); k++)
        for (size_t round = 0; round < 4 * TYPE_COUNT; round++) {
            Matmul task = new_matmul(&random, round % TYPE_COUNT, tokens_for(&random, round), -1);
            float *x = new_floats(&random, task.tokens * task.columns, 1);
            x[random_below(&random, task.columns)] = round % 2 ? NAN : -INFINITY;
            float *out = multiply(kernels_at(k), task, x);
            for (size_t i = 0; i < task.tokens * task.rows; i++)
                assert_int_equal(isfinite(out[i]) != 0, i >= task.rows);
            free(out);
            free(x);
            free((void *)task.weights);
        }
}

TEST(combine_gives_the_scalar_bits) {
    const Kernels *tuned;
    FOR_EACH_TUNED(tuned) for (uint64_t round = 0; round < 200; round++) {
        Random random = {.seed = round};
        Combine task = {.type = round % 2 ? TYPE_F16 : TYPE_F32, .accumulate = round % 3};
        task.rows = 1 + random_below(&random, 15);
        task.factor_stride = task.depth = 1 + random_below(&random, 70);
        task.cache_stride = task.out_stride = task.columns =
            COMBINE_COLUMN_UNIT * (1 + random_below(&random, 9));
        uint8_t *cache = malloc(weight_row_bytes(task.type, task.depth * task.columns));
        random_weights(&random, task.type, cache, task.depth * task.columns, -1);
        float *factors = new_floats(&random, task.rows * task.depth, 3), *out[2];
        task.cache = task.upcoming = cache;
        task.factors = factors;
        for (int i = 0; i < 2; i++) {
            task.out = out[i] = new_floats(&(Random){.seed = round}, task.rows * task.columns, 1);
            (i ? tuned : &scalar_kernels)->combine(&task);
        }
        assert_same_bits(out[1], out[0], task.rows * task.columns);
        free(out[0]);
        free(out[1]);
        free(factors);
        free(cache);
    }
}

TEST(softmax_gives_the_scalar_bits) {
    const Kernels *tuned;
    FOR_EACH_TUNED(tuned) for (uint64_t round = 0; round < 2000; round++) {
        float scores[2][SOFTMAX_TILE], out[2][32];
        RunningSoftmax softmax[2];
        size_t begin = 0, end = 0;
        for (int i = 0; i < 2; i++) {
            Random random = {.seed = round};
            begin = random_below(&random, SOFTMAX_TILE);
            end = begin + 1 + random_below(&random, SOFTMAX_TILE - begin);
            random_floats(&random, scores[i], SOFTMAX_TILE, round % 2 ? 5 : 200);
            random_floats(&random, out[i], 32, 1);
            if (round % 5 == 0) add_oddities(&random, scores[i], SOFTMAX_TILE);
            softmax[i] = round % 3 ? (RunningSoftmax){4, 2.5F} : (RunningSoftmax){-INFINITY, 0};
            (i ? tuned : &scalar_kernels)
                ->softmax_tile(scores[i], begin, end, &softmax[i], out[i], 32);
        }
        assert_same_bits(scores[1] + begin, scores[0] + begin, end - begin);
        assert_same_bits(out[1], out[0], 32);
        assert_same_bits(&softmax[1].sum, &softmax[0].sum, 1);
        assert_true(softmax[1].max == softmax[0].max);
    }
}

TEST(delta_rule_gives_the_scalar_bits) {
    const Kernels *tuned;
    FOR_EACH_TUNED(tuned) for (uint64_t round = 0; round < 60; round++) {
        DeltaRule tasks[2];
        for (int i = 0; i < 2; i++) {
            Random random = {.seed = round};
            size_t size = 1 + random_below(&random, 130);
            float *both = new_floats(&random, 2 * size, 1);
            if (round % 4 == 0) add_oddities(&random, both, 2 * size);
            tasks[i] = (DeltaRule){.size = size, .query = both, .key = both + size};
            tasks[i].state = new_floats(&random, size * DELTA_COLUMNS, 3);
            tasks[i].overlap = random_float(&random);
            tasks[i].decay = random_float(&random);
            tasks[i].beta = random_float(&random);
            random_floats(&random, tasks[i].values, DELTA_COLUMNS, 2);
            (i ? tuned : &scalar_kernels)->delta_rule(&tasks[i]);
            free(both);
        }
        assert_same_bits(tasks[1].values, tasks[0].values, DELTA_COLUMNS);
        assert_same_bits(tasks[1].state, tasks[0].state, tasks[0].size * DELTA_COLUMNS);
        free(tasks[0].state);
        free(tasks[1].state);
    }
}

static void compare_vector_kernels(const Kernels *tuned, const float *x, const float *y,
                                   size_t count) {
    float *out[2];
    RowSummary summaries[2];
    Half *halves = malloc(count * sizeof *halves);
    for (int i = 0; i < 2; i++) {
        const Kernels *kernels = i ? tuned : &scalar_kernels;
        out[i] = malloc(4 * count * sizeof(float));
        kernels->rms_norm(out[i], x, y, count, 1e-5F);
        kernels->swiglu(out[i] + count, x, y, count);
        kernels->exponentiate(out[i] + 2 * count, x, count, 3, 1.3F);
        kernels->narrow(halves, x, count);
        weights_decode(TYPE_F16, (const uint8_t *)halves, count, out[i] + 3 * count);
        summaries[i] = kernels->summarize(x, count);
    }
    assert_same_bits(out[1], out[0], 4 * count);
    assert_int_equal(summaries[1].finite, summaries[0].finite);
    assert_true(summaries[1].max == summaries[0].max);
    assert_int_equal(summaries[1].ties, summaries[0].ties);
    free(out[0]);
    free(out[1]);
    free(halves);
}

TEST(vector_kernels_give_the_scalar_bits) {
    const float scales[] = {1e-6F, 1, 120, 1e5F};
    Random random = {.seed = 4};
    const Kernels *tuned;
    FOR_EACH_TUNED(tuned) for (size_t round = 0; round < 1500; round++) {
        size_t count = 1 + random_below(&random, 100);
        float *x = new_floats(&random, count, scales[round % 4]),
              *y = new_floats(&random, count, 2);
        if (round % 3 == 0) add_oddities(&random, x, count);
        for (size_t i = 0; round % 5 == 0 && i < count; i++) x[i] = rintf(x[i]);
        compare_vector_kernels(tuned, x, y, count);
        free(x);
        free(y);
    }
}

TEST(elementary_functions_match_libm) {
    Random random = {.seed = 5};
    for (int round = 0; round < 50000; round++) {
        float x = random_float(&random) * 87;
        double wide = x, sine, cosine;
        assert_true(fabs(exp_float(x) / exp(wide) - 1) < 1.5e-7);
        assert_true(fabs(exp_double(wide) / exp(wide) - 1) < 1e-15);
        assert_true(fabs(log_double(exp(wide)) - wide) < 3e-14);
        sin_cos(wide * 1e4, &sine, &cosine);
        assert_true(fabs(sine - sin(wide * 1e4)) < 1e-15 && fabs(cosine - cos(wide * 1e4)) < 1e-15);
    }
    assert_true(isnan(exp_float(NAN)) && exp_float(-INFINITY) == 0 && exp_float(0) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matmul_gives_the_scalar_bits),
        cmocka_unit_test(large_products_give_the_scalar_bits),
        cmocka_unit_test(weights_of_any_bits_give_the_scalar_bits),
        cmocka_unit_test(scalar_matmul_is_the_dot_product),
        cmocka_unit_test(a_bad_activation_reaches_every_output),
        cmocka_unit_test(combine_gives_the_scalar_bits),
        cmocka_unit_test(softmax_gives_the_scalar_bits),
        cmocka_unit_test(delta_rule_gives_the_scalar_bits),
        cmocka_unit_test(vector_kernels_give_the_scalar_bits),
        cmocka_unit_test(elementary_functions_match_libm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
