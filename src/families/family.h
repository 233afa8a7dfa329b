// A family is two tables and a forward function. Shared code never asks which one is running.
#pragma once

#include <stddef.h>

#include "families/network.h"

typedef enum { SETTING_END, SETTING_COUNT, SETTING_REAL, SETTING_FLAG } SettingKind;

// A row does nothing in a format for which its key is NULL; with no key at all, it sets a constant.
// GGUF's keys follow the architecture's name.
typedef struct {
    SettingKind kind;
    size_t offset; // in Settings
    const char *gguf_key, *config_key;
    double fallback; // or REQUIRED
    double least, most;
} SettingRow;

#define REQUIRED (-1)
#define COUNT(field) SETTING_COUNT, offsetof(Settings, field)
#define REAL(field) SETTING_REAL, offsetof(Settings, field)
#define FLAG(field) SETTING_FLAG, offsetof(Settings, field)

// The size of a tensor's axis, in terms of the settings.
typedef enum {
    AXIS_NONE,
    AXIS_WIDTH,
    AXIS_VOCABULARY,
    AXIS_HEAD,
    AXIS_QUERIES,
    AXIS_KEYS,
    AXIS_QKV,
    AXIS_FFN,
    AXIS_GATE_UP,
} Axis;

typedef enum {
    SLOT_END,
    SLOT_VECTOR, // a `const float *`
    SLOT_MATRIX, // a Matrix, with its bias if the files have one
    SLOT_TABLE,  // a Matrix that is only looked up, so it stays as it is stored
    SLOT_HEAD,   // a Matrix that is the embedding table, if the model ties the two
} SlotKind;

// Names lack ".weight" and, in a layer, the layer's prefix.
typedef struct {
    SlotKind kind;
    bool in_layer;
    size_t offset; // in Layer or Network
    const char *gguf_name, *hf_name;
    Axis columns, rows;
} TensorRow;

#define IN_MODEL(kind, field) SLOT_##kind, false, offsetof(Network, field)
#define IN_LAYER(kind, field) SLOT_##kind, true, offsetof(Layer, field)

enum { FAMILY_TABLES = 4 };

struct Family {
    const char *gguf_name, *hf_name;
    // Tables are read in order, so a family's own setting overrides a shared one.
    const SettingRow *settings[FAMILY_TABLES];
    const TensorRow *tensors[FAMILY_TABLES];
    bool gguf_pairs_adjacent; // its converter reorders Q and K so that neighbours rotate together
    void (*arrange)(const Settings *settings, Layer *layer); // after the tensors are read, or NULL
    void (*forward)(const Network *network, Step *step, Rows logits);
};

const Family *family_find(const Checkpoint *checkpoint, Error *error);
