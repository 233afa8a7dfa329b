// A table that keeps its keys in the order of insertion: dicts, namespaces and scopes.
#pragma once

#include "text/jinja/value.h"

typedef struct {
    Value key, value;
} DictEntry;

// A zeroed Dict is empty.
typedef struct Dict {
    DictEntry *entries;
    size_t count, capacity;
    size_t *slots; // only in large tables: twice `capacity` of them, each 0 or 1 + an entry's index
} Dict;

static inline Value value_dict(Dict *dict) {
    return (Value){.kind = VALUE_DICT, .dict = dict};
}

// NULL if the key is absent.
const Value *dict_find(Runtime *rt, const Dict *dict, Value key);
void dict_set(Runtime *rt, Dict *dict, Value key, Value value);
void dict_update(Runtime *rt, Dict *dict, const Dict *other);
void dict_clear(Dict *dict);
// Fails on a list or a dict, as Python does.
void dict_check_key(Runtime *rt, Value key);
// VALUE_DICT_KEYS, VALUE_DICT_VALUES or VALUE_DICT_ITEMS.
Value dict_view(Runtime *rt, const Dict *dict, ValueKind kind);
// A stable sort by key.
void dict_sort_entries(Runtime *rt, DictEntry *entries, size_t count, bool descending);
