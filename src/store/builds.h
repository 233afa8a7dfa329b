// A build is one vendor's form of a model, which some name can take as a variant. These are the
// ones that other programs keep, and which Belay only reads.
#pragma once

#include "store/catalog.h"
#include "store/onnx_folder.h"

typedef struct Build {
    struct Build *next;
    const char *name; // as its keeper spells it
    const char *location;
    const char *keeper; // such as "Foundry Local"; NULL for Belay's own downloads
    Identity identity;
    Target target;
    int64_t rank; // among the versions or weight types of one name; the lowest is the best
    int64_t modified_ns;
    json_t *download;     // of Belay's own, as its manifest records it
    const char *alias;    // Foundry Local's short name for the model, or NULL
    const char *hub;      // the address that Ollama puts before the name, or NULL
    const char *template; // Ollama's, as Jinja, or NULL
    json_t *preset;       // of every one of Ollama's, and no other; see preset.h
} Build;

// Something that was passed over, and that the user may miss.
typedef struct Omission {
    struct Omission *next;
    const char *name; // of the model, or NULL if that is not known
    const char *cause;
} Omission;

// Zeroed, it is empty.
typedef struct {
    Build *first;
    json_t *flm_models; // from flm_list_installed, or NULL
    Error flm_problem;  // why that failed
    Omission *omissions;
    json_t *catalog, *presets; // the second holds the builds' own
    Arena arena;
} Builds;

// Looks in the caches, and passes over what cannot be read.
bool builds_find(Builds *builds, Error *error);
// Adds FastFlowLM's models, for which it runs flm for up to `seconds`.
bool builds_ask_flm(Builds *builds, unsigned seconds, Error *error);
// The same from the answer that flm gave `earlier`.
bool builds_recall_flm(Builds *builds, const Builds *earlier, Error *error);
void builds_free(Builds *builds);

// The build with this name. Without a tag, any version or weight type will do, and the best is
// taken; but Ollama's tags name other models. FastFlowLM's tags need no `flm:`.
const Build *builds_named(const Builds *builds, const char *name);
// The model that Ollama has under exactly this name, or NULL.
const Build *builds_of_ollama(const Builds *builds, const char *name);
// Why the model of this name was passed over, or NULL.
const char *builds_omission(const Builds *builds, const char *name);
// Its keeper may have deleted it since it was found.
bool build_is_there(const Build *build);
// Whether `a` is a better version or weight type of what `b` is.
bool build_supersedes(const Build *a, const Build *b);
// What an ONNX folder was built for. Any other path counts as being for the CPU.
Target build_target_at(const char *path);

// For the readers of each cache, which return false only without memory.

// Adds a build that is on the disk, unless its name is taken or is none. Its location is copied,
// and its other texts live in the arena.
bool builds_add(Builds *builds, Build build, Error *error);
// Notes an omission. `name` may be NULL, or lives in the arena.
bool builds_omit(Builds *builds, const char *name, const char *cause, Error *error);
// A folder that a program's JSON settings name, or NULL. `section` may be NULL.
const char *builds_setting(Builds *builds, const char *file, const char *section, const char *key);
