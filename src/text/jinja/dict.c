#include "text/jinja/dict.h"

#include "base/hash.h"

enum { MOST_WITHOUT_SLOTS = 16 };

// Keys that are equal hash alike, as 1, 1.0 and true must.
static uint64_t hash_key(Runtime *rt, Value key) {
    if (key.kind == VALUE_STRING) {
        jinja_spend_bytes(rt, key.text.size);
        return hash_bytes(0, key.text.data, key.text.size);
    }
    double number = value_is_number(key) && value_is_true(key) ? value_to_real(rt, key) : 0;
    return hash_bytes(0, &number, sizeof number);
}

static inline bool keys_equal(Runtime *rt, const Value *a, const Value *b) {
    // Most look-ups are of names, and most names differ in size.
    if (a->kind == VALUE_STRING && b->kind == VALUE_STRING && a->text.size != b->text.size)
        return false;
    return value_equal(rt, *a, *b);
}

// The key's slot, or the empty one where it belongs.
static size_t *find_slot(Runtime *rt, const Dict *dict, const Value *key) {
    size_t mask = 2 * dict->capacity - 1, i = hash_key(rt, *key) & mask;
    while (dict->slots[i] && !keys_equal(rt, &dict->entries[dict->slots[i] - 1].key, key)) {
        jinja_spend(rt, 1);
        i = (i + 1) & mask;
    }
    return &dict->slots[i];
}

// 1 + the index of the key's entry, or 0.
static size_t find_position(Runtime *rt, const Dict *dict, const Value *key) {
    if (dict->slots) return *find_slot(rt, dict, key);
    for (size_t i = 0; i < dict->count; i++)
        if (keys_equal(rt, &dict->entries[i].key, key)) return i + 1;
    return 0;
}

const Value *dict_find(Runtime *rt, const Dict *dict, Value key) {
    size_t position = find_position(rt, dict, &key);
    return position ? &dict->entries[position - 1].value : NULL;
}

static void add_entry(Runtime *rt, Dict *dict, DictEntry entry) {
    if (dict->slots) *find_slot(rt, dict, &entry.key) = dict->count + 1;
    dict->entries[dict->count++] = entry;
}

static void grow(Runtime *rt, Dict *dict) {
    Dict larger = {.capacity = MAX(2 * dict->capacity, 2)};
    larger.entries = JINJA_NEW(rt, DictEntry, larger.capacity);
    if (larger.capacity > MOST_WITHOUT_SLOTS)
        larger.slots = JINJA_NEW(rt, size_t, 2 * larger.capacity);
    for (size_t i = 0; i < dict->count; i++) add_entry(rt, &larger, dict->entries[i]);
    *dict = larger;
}

void dict_check_key(Runtime *rt, Value key) {
    if (key.kind == VALUE_LIST || key.kind == VALUE_DICT) value_reject(rt, key, "a key");
}

void dict_set(Runtime *rt, Dict *dict, Value key, Value value) {
    jinja_spend(rt, 1);
    dict_check_key(rt, key);
    size_t position = find_position(rt, dict, &key);
    if (position) {
        dict->entries[position - 1].value = value;
        return;
    }
    if (dict->count == dict->capacity) grow(rt, dict);
    add_entry(rt, dict, (DictEntry){key, value});
}

void dict_update(Runtime *rt, Dict *dict, const Dict *other) {
    for (size_t i = 0; i < other->count; i++)
        dict_set(rt, dict, other->entries[i].key, other->entries[i].value);
}

void dict_clear(Dict *dict) {
    if (dict->slots) *dict = (Dict){0};
    dict->count = 0;
}

Value dict_view(Runtime *rt, const Dict *dict, ValueKind kind) {
    List list = {0};
    for (size_t i = 0; i < dict->count; i++) {
        Value pair[] = {dict->entries[i].key, dict->entries[i].value};
        list_push(rt, &list,
                  kind == VALUE_DICT_ITEMS ? value_tuple(rt, pair, 2)
                                           : pair[kind == VALUE_DICT_VALUES]);
    }
    return value_list(kind, &list);
}

static void merge_sort(Runtime *rt, DictEntry *entries, size_t count, bool descending,
                       DictEntry *spare) {
    if (count < 2) return;
    size_t half = count / 2;
    merge_sort(rt, entries, half, descending, spare);
    merge_sort(rt, entries + half, count - half, descending, spare);
    memcpy(spare, entries, half * sizeof *entries);
    for (size_t left = 0, right = half, to = 0; left < half; to++) {
        bool right_first =
            right < count && (descending ? value_less(rt, spare[left].key, entries[right].key)
                                         : value_less(rt, entries[right].key, spare[left].key));
        entries[to] = right_first ? entries[right++] : spare[left++];
    }
}

void dict_sort_entries(Runtime *rt, DictEntry *entries, size_t count, bool descending) {
    merge_sort(rt, entries, count, descending, JINJA_NEW(rt, DictEntry, count / 2));
}
