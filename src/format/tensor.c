#include "format/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

const WeightTypeInfo weight_types[TYPE_COUNT] = {
    [TYPE_F32] = {"F32", 0, 1, 4},          [TYPE_F16] = {"F16", 1, 1, 2},
    [TYPE_BF16] = {"BF16", 30, 1, 2},       [TYPE_Q8_0] = {"Q8_0", 8, 32, 34},
    [TYPE_Q4_0] = {"Q4_0", 2, 32, 18},      [TYPE_Q4_1] = {"Q4_1", 3, 32, 20},
    [TYPE_Q5_0] = {"Q5_0", 6, 32, 22},      [TYPE_Q5_1] = {"Q5_1", 7, 32, 24},
    [TYPE_IQ4_NL] = {"IQ4_NL", 20, 32, 18}, [TYPE_MXFP4] = {"MXFP4", 39, 32, 17},
    [TYPE_Q2_K] = {"Q2_K", 10, 256, 84},    [TYPE_Q3_K] = {"Q3_K", 11, 256, 110},
    [TYPE_Q4_K] = {"Q4_K", 12, 256, 144},   [TYPE_Q5_K] = {"Q5_K", 13, 256, 176},
    [TYPE_Q6_K] = {"Q6_K", 14, 256, 210},   [TYPE_IQ4_XS] = {"IQ4_XS", 23, 256, 136},
};

bool tensor_measure(Tensor *tensor, Error *error) {
    const uint64_t most_values = UINT64_C(1) << 48;
    tensor->values = 1;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        uint64_t size = tensor->shape[i];
        if (size && tensor->values > most_values / size)
            return FAIL(error, ERROR_DAMAGED, "tensor %.*s claims an impossible size",
                        SLICE_ARGS(tensor->name));
        tensor->values *= size;
    }
    if (tensor->type == TYPE_UNSUPPORTED) return true;
    uint64_t columns = tensor->rank ? tensor->shape[0] : 1;
    if (columns % weight_types[tensor->type].block_values)
        return FAIL(error, ERROR_DAMAGED,
                    "tensor %.*s has rows of %" PRIu64 " values, which are not whole %s blocks",
                    SLICE_ARGS(tensor->name), columns, tensor->type_name);
    tensor->bytes = weight_row_bytes(tensor->type, tensor->values);
    return true;
}

bool tensor_place(Tensor *tensor, Slice area, uint64_t offset, Error *error) {
    if (offset > area.size || tensor->bytes > area.size - offset)
        return FAIL(error, ERROR_DAMAGED,
                    "cut short or wrong about a size: tensor %.*s needs %" PRIu64
                    " bytes at offset %" PRIu64 ", but the file has %zu bytes of tensor data",
                    SLICE_ARGS(tensor->name), tensor->bytes, offset, area.size);
    tensor->data = (const uint8_t *)area.data + offset;
    return true;
}

static int by_position(const void *left, const void *right) {
    const Tensor *a = left, *b = right;
    if (a->data != b->data) return a->data < b->data ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

bool tensors_check_overlap(Tensor *tensors, size_t count, Error *error) {
    if (count) qsort(tensors, count, sizeof *tensors, by_position);
    for (size_t i = 1; i < count; i++)
        if (tensors[i - 1].data + tensors[i - 1].bytes > tensors[i].data)
            return FAIL(error, ERROR_DAMAGED, "wrong about a size: tensors %.*s and %.*s overlap",
                        SLICE_ARGS(tensors[i - 1].name), SLICE_ARGS(tensors[i].name));
    return true;
}
