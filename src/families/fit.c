// Whether a model fits in memory. One that does not would be read from the disk for every token,
// or end the worker, so it is refused before any of it is touched.
#include <stdio.h>

#include "families/loader.h"
#include "os/machine.h"

// What the system and the engine's scratch need, and the cache of a first exchange.
#define RESERVE (0.5 * GIB)
enum { FIRST_POSITIONS = 1024 };

typedef struct {
    const char *name;
    double bits; // for each weight, in a typical file
} Mix;

static const Mix mixes[] = {
    {"Q8_0", 8.5}, {"Q6_K", 6.6}, {"Q5_K_M", 5.7}, {"Q4_K_M", 4.9}, {"Q3_K_M", 4.0}, {"Q2_K", 3.0},
};

static double cache_bytes(const Network *network) {
    size_t bytes = 0;
    for (size_t i = 0; i < network->settings.layers; i++) {
        KvShape shape = layer_cache(&network->layers[i]);
        bytes += kv_bytes(&shape, MIN(network->context_length, FIRST_POSITIONS));
    }
    return (double)bytes;
}

static void say_what_would(const Loader *loader, double values, double room, char *out,
                           size_t size) {
    double bits = room * 8 / values;
    const Mix *mix = mixes;
    while (mix < mixes + COUNT_OF(mixes) && mix->bits > bits) mix++;
    if (!loader->checkpoint->is_gguf && bits >= mixes[3].bits)
        snprintf(out, size, "--quantize %s would fit", mix == mixes ? "q8_0" : "q4_0");
    else if (mix < mixes + COUNT_OF(mixes))
        snprintf(out, size, "its %s GGUF file, of about %.1f GiB, would fit", mix->name,
                 values * mix->bits / 8 / GIB);
    else
        snprintf(out, size, "a model of up to %.0f billion parameters in %s would fit",
                 floor(MAX(room, 0) * 8 / mixes[3].bits / 1e9), mixes[3].name);
}

bool check_fit(const Loader *loader, uint64_t values, uint64_t bytes) {
    double memory = (double)machine_usable_memory();
    double others = RESERVE + cache_bytes(loader->network);
    if (!memory || (double)bytes + others <= memory) {
        loader->network->spare_memory =
            memory ? (size_t)(memory - (double)bytes - RESERVE) : SIZE_MAX / 2;
        return true;
    }
    char remedy[96];
    say_what_would(loader, (double)values, memory - others, remedy, sizeof remedy);
    return FAIL(loader->error, ERROR_UNSUPPORTED,
                "%s: needs %.1f GiB of memory, and this machine has %.1f GiB; %s",
                loader->checkpoint->path, ((double)bytes + others) / GIB, memory / GIB, remedy);
}
