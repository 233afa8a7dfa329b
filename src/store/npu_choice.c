#include "store/npu_choice.h"

#include "base/ascii.h"
#include "format/json.h"
#include "protocol/location.h"
#include "store/build_name.h"

// AMD's language models, and FastFlowLM's, need the second generation.
#define FIRST_XDNA "1022:1502"

bool npu_choice_maker(NpuMaker *maker, Error *error) {
    *maker = NPU_MAKER_OTHER;
    Arena arena = {0};
    Npu *npu = NULL;
    bool ok = npu_find_all(&arena, "", &npu, error);
    for (; ok && npu && *maker == NPU_MAKER_OTHER; npu = npu->next)
        if (!ascii_same(slice_of(npu->pci_id), FIRST_XDNA)) *maker = npu->maker;
    arena_free(&arena);
    return ok;
}

static bool suits(const json_t *build, NpuMaker maker, bool is_on_hub) {
    const char *name = json_string_value(build);
    return build_name_target(name).maker == maker && (strchr(name, '/') != NULL) == is_on_hub;
}

json_t *npu_choice_repositories(const json_t *entry, NpuMaker maker) {
    const json_t *builds = json_member(entry, "npu");
    json_t *repositories = json_array();
    for (size_t i = 0; i < json_array_size(builds); i++)
        if (suits(json_array_get(builds, i), maker, true))
            repositories = json_push(repositories, json_incref(json_array_get(builds, i)));
    return repositories;
}

void npu_choice_command(const char *build, Buffer *out) {
    if (location_is_flm(build))
        buffer_printf(out, "`flm pull %s`", build + strlen(FLM_PREFIX));
    else
        buffer_printf(out, "`foundry model download %s`", build);
}

void npu_choice_commands(const json_t *entry, NpuMaker maker, Buffer *out) {
    const json_t *builds = json_member(entry, "npu");
    for (size_t i = 0; i < json_array_size(builds); i++) {
        if (!suits(json_array_get(builds, i), maker, false)) continue;
        if (out->size) buffer_append_text(out, " or ");
        npu_choice_command(json_string_value(json_array_get(builds, i)), out);
    }
}
