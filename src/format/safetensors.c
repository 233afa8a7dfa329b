#include "format/safetensors.h"

#include <inttypes.h>

#include "format/json.h"

enum { LARGEST_HEADER = 100 << 20 }; // the format's own limit

static bool read_size(const json_t *value, uint64_t *size) {
    *size = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool read_entry(Tensor *tensor, const json_t *entry, uint64_t range[2]) {
    const json_t *shape = json_member(entry, "shape");
    const json_t *offsets = json_member(entry, "data_offsets");
    if (!json_is_array(shape) || json_array_size(shape) > TENSOR_MAX_RANK) return false;
    tensor->rank = (uint32_t)json_array_size(shape);
    for (uint32_t i = 0; i < tensor->rank; i++)
        if (!read_size(json_array_get(shape, i), &tensor->shape[tensor->rank - 1 - i]))
            return false;
    return json_array_size(offsets) == 2 && read_size(json_array_get(offsets, 0), &range[0]) &&
           read_size(json_array_get(offsets, 1), &range[1]) && range[0] <= range[1];
}

static bool read_tensor(Tensor *tensor, const char *name, const json_t *entry, Slice area,
                        Arena *arena, Error *error) {
    Slice dtype = json_slice(json_member(entry, "dtype"));
    uint64_t range[2];
    if (!dtype.data || !read_entry(tensor, entry, range))
        return FAIL(error, ERROR_DAMAGED, "tensor %s has no valid dtype, shape or offsets", name);
    tensor->name = slice_of(arena_copy(arena, slice_of(name)));
    tensor->type_name = arena_copy(arena, dtype);
    if (!tensor->name.data || !tensor->type_name) return FAIL_MEMORY(error);
    tensor->type = TYPE_UNSUPPORTED;
    for (WeightType type = TYPE_F32; type <= TYPE_BF16; type++)
        if (slice_is(dtype, weight_types[type].name)) tensor->type = type;

    uint64_t stored = range[1] - range[0];
    tensor->bytes = stored;
    if (!tensor_measure(tensor, error)) return false;
    if (tensor->bytes != stored)
        return FAIL(error, ERROR_DAMAGED,
                    "wrong about a size: the shape of tensor %s takes %" PRIu64
                    " bytes, but its offsets span %" PRIu64,
                    name, tensor->bytes, stored);
    return tensor_place(tensor, area, range[0], error);
}

static bool read_tensors(json_t *header, Slice area, Arena *arena, Tensor **tensors, size_t *count,
                         Error *error) {
    if (!json_is_object(header)) return FAIL(error, ERROR_DAMAGED, "the header is no JSON object");
    *count = 0;
    *tensors = ARENA_NEW(arena, Tensor, json_object_size(header));
    if (!*tensors) return FAIL_MEMORY(error);
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (strcmp(name, "__metadata__") == 0) continue;
        if (!read_tensor(&(*tensors)[(*count)++], name, entry, area, arena, error)) return false;
    }
    if (!tensors_check_overlap(*tensors, *count, error)) return false;
    // The format allows no gaps. A header length that is a little off shows only here.
    uint64_t claimed = 0;
    for (size_t i = 0; i < *count; i++) claimed += (*tensors)[i].bytes;
    return claimed == area.size ||
           FAIL(error, ERROR_DAMAGED,
                "wrong about a size: its tensors take %" PRIu64 " bytes, but it holds %zu", claimed,
                area.size);
}

bool safetensors_parse(Slice file, Arena *arena, Tensor **tensors, size_t *count, Error *error) {
    uint64_t header_size;
    if (file.size < sizeof header_size)
        return FAIL(error, ERROR_DAMAGED, "cut short: the file has only %zu bytes", file.size);
    memcpy(&header_size, file.data, sizeof header_size);
    Slice rest = slice_from(file, sizeof header_size);
    if (header_size > rest.size || header_size > LARGEST_HEADER)
        return FAIL(error, ERROR_DAMAGED,
                    "cut short or wrong about a size: its header claims %" PRIu64
                    " bytes, and the file has %zu",
                    header_size, file.size);
    json_t *header = json_parse((Slice){rest.data, header_size}, error);
    if (!header) {
        if (error->code == ERROR_INVALID)
            error_set(error, ERROR_DAMAGED, "its header is %s", error->message);
        return false;
    }
    bool ok = read_tensors(header, slice_from(rest, header_size), arena, tensors, count, error);
    json_decref(header);
    return ok;
}
