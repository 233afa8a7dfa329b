#include "cli/validate/print.h"

#include "base/ascii.h"
#include "cli/output.h"

static long long integer_member(const json_t *object, const char *key) {
    return json_integer_value(json_member(object, key));
}

static void add_pair(Table *table, const char *label, const char *value) {
    table_cell(table, "%s", label);
    table_cell(table, "%s", *value ? value : "-");
    table_end_row(table);
}

// Takes over the value.
static void add_built_pair(Table *table, const char *label, Buffer *value) {
    add_pair(table, label, buffer_slice(value).data);
    table->cells.failed |= value->failed;
    buffer_free(value);
}

static void add_cpu(Table *table, const json_t *machine) {
    const json_t *cpu = json_member(machine, "cpu"), *sets = json_member(cpu, "instruction_sets");
    long long cores = integer_member(cpu, "cores");
    Buffer text = {0};
    buffer_printf(&text, "%s, %s, %lld core%s", text_member(cpu, "name"),
                  text_member(cpu, "architecture"), cores, cores == 1 ? "" : "s");
    add_built_pair(table, "CPU", &text);
    for (size_t i = 0; i < json_array_size(sets); i++)
        buffer_printf(&text, "%s%s", i ? " " : "", json_string_value(json_array_get(sets, i)));
    add_built_pair(table, "instruction sets", &text);
    add_pair(table, "kernels", text_member(cpu, "kernels"));
}

static void add_npu(Table *table, const json_t *npu) {
    static const struct {
        const char *key, *before;
    } parts[] = {
        {"name", ""},
        {"pci_id", ", PCI "},
        {"driver", ", driver "},
        {"driver_version", " "},
        {"firmware", ", firmware "},
        {"device_file", ", "},
        {"state", ": "},
    };
    Buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (json_member(npu, parts[i].key))
            buffer_printf(&text, "%s%s", parts[i].before, text_member(npu, parts[i].key));
    add_built_pair(table, "NPU", &text);
}

static void add_runtimes(Table *table, const json_t *runtimes) {
    const char *onnx = text_member(runtimes, "onnxruntime"), *flm = text_member(runtimes, "flm");
    const char *missing = text_member(runtimes, "onnxruntime_missing");
    Buffer text = {0};
    if (*missing)
        buffer_printf(&text, "not found where BELAY_ORT_LIBRARY says: %s", missing);
    else
        buffer_append_text(&text, *onnx ? onnx : "not found; `belay setup` fetches it");
    add_built_pair(table, "ONNX Runtime", &text);
    const char *name, *catalog = text_member(runtimes, "windows_ml");
    json_t *path;
    json_object_foreach(json_member(runtimes, "providers"), name, path) {
        add_pair(table, name, json_string_value(path));
    }
    if (*catalog) add_pair(table, "Windows ML", catalog);
    add_pair(table, "FastFlowLM", *flm ? flm : "not found");
}

static void add_machine(Table *table, const json_t *findings) {
    const json_t *machine = json_member(findings, "machine");
    const json_t *memory = json_member(machine, "memory"), *npus = json_member(machine, "npus");
    add_pair(table, "Belay", text_member(findings, "version"));
    add_pair(table, "system", text_member(machine, "os"));
    add_cpu(table, machine);
    Buffer text = {0};
    buffer_printf(&text, "%s, of which %s is available",
                  amount_of_bytes((double)integer_member(memory, "total")).text,
                  amount_of_bytes((double)integer_member(memory, "available")).text);
    add_built_pair(table, "memory", &text);
    for (size_t i = 0; i < json_array_size(npus); i++) add_npu(table, json_array_get(npus, i));
    const char *obstacle = text_member(machine, "why_no_npu");
    if (*obstacle) add_pair(table, "NPU not in use", obstacle);
    add_runtimes(table, json_member(machine, "runtimes"));
}

static bool has_failed(const json_t *row) {
    return strcmp(text_member(row, "result"), "fail") == 0;
}

static Table table_of_checks(const json_t *variant) {
    Table table = table_new("CHECK\tRESULT\tDETAIL");
    const json_t *rows = json_member(variant, "checks");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        table_member(&table, row, "check");
        table_cell(&table, "%s", has_failed(row) ? "FAIL" : text_member(row, "result"));
        table_member(&table, row, "detail");
        table_end_row(&table);
    }
    return table;
}

static const json_t *variants_of(const json_t *findings) {
    return json_member(json_member(findings, "model"), "variants");
}

static void append_failures(Buffer *out, const json_t *variant) {
    const json_t *rows = json_member(variant, "checks");
    const char *last = "";
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *check = text_member(json_array_get(rows, i), "check");
        if (!has_failed(json_array_get(rows, i)) || strcmp(check, last) == 0) continue;
        if (!*last) buffer_printf(out, "; variant %lld failed", integer_member(variant, "variant"));
        buffer_printf(out, "%s %s", *last ? "," : ":", check);
        last = check;
    }
}

void append_verdict(Buffer *out, const json_t *findings) {
    const json_t *machine = json_member(findings, "machine"), *variants = variants_of(findings);
    const json_t *model = json_member(findings, "model");
    if (json_member(machine, "error"))
        buffer_printf(out, "this machine cannot serve: %s", text_member(machine, "error"));
    else if (!model)
        buffer_printf(out, "this machine can serve, on its CPU%s",
                      *text_member(machine, "why_no_npu") ? ""
                                                          : ", and has the software for its NPU");
    else if (json_is_true(json_member(model, "sound")))
        buffer_printf(out, "%s passed every check that was run", text_member(model, "name"));
    else
        buffer_printf(out, "%s is not sound", text_member(model, "name"));
    for (size_t i = 0; i < json_array_size(variants); i++)
        append_failures(out, json_array_get(variants, i));
}

static void append_heading(Buffer *out, const json_t *variant) {
    buffer_printf(out, "Variant %lld: %s", integer_member(variant, "variant"),
                  text_member(variant, "name"));
}

bool print_tables(const json_t *findings, Error *error) {
    const json_t *variants = variants_of(findings);
    Table table = {0};
    add_machine(&table, findings);
    bool ok = table_print(&table, error);
    Buffer line = {0};
    for (size_t i = 0; ok && i < json_array_size(variants); i++) {
        buffer_append_byte(&line, '\n');
        append_heading(&line, json_array_get(variants, i));
        buffer_append_byte(&line, '\n');
        if (!print_buffer(&line, error)) return false;
        table = table_of_checks(json_array_get(variants, i));
        ok = table_print(&table, error);
    }
    // A failure is told as the command's error.
    if (!ok || !json_is_true(json_member(findings, "ready"))) return ok;
    buffer_append_byte(&line, '\n');
    append_verdict(&line, findings);
    buffer_append_byte(&line, '\n');
    return print_buffer(&line, error);
}

typedef struct {
    const Secrets *secrets;
    Buffer text;
} Report;

// What stands for the character at `at`, or NULL if it can stand for itself. Trackers find links,
// mentions and issue numbers even in escaped text, so a word joiner breaks those up.
static const char *entity_for(Slice text, size_t at) {
    switch (text.data[at]) {
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '&': return "&amp;";
    case '|': return "&#124;";
    case '@': return "@&#8288;";
    case '#': return "\\#&#8288;";
    case ':': return slice_starts_with(slice_from(text, at), slice_of("://")) ? ":&#8288;" : NULL;
    case '.': return ascii_ends_with((Slice){text.data, at}, "www") ? "&#8288;." : NULL;
    default: return NULL;
    }
}

static bool needs_backslash(Slice text, size_t at) {
    if (text.data[at] != '_') return strchr("\\`*[]~$", text.data[at]);
    // Within a word, as in Q4_K_M, it starts no emphasis.
    return !at || at + 1 == text.size || !ascii_is_alphanumeric(text.data[at - 1]) ||
           !ascii_is_alphanumeric(text.data[at + 1]);
}

// All text goes through here, and none starts a line, so only inline markup needs escaping.
static void write_text(Report *report, Slice text) {
    Buffer shown = {0};
    secrets_hide(report->secrets, text, &shown);
    text = buffer_slice(&shown);
    for (size_t at = 0; at < text.size; at++) {
        const char *entity = entity_for(text, at);
        if (needs_backslash(text, at)) buffer_append_byte(&report->text, '\\');
        buffer_append_slice(&report->text, entity ? slice_of(entity) : (Slice){text.data + at, 1});
    }
    report->text.failed |= shown.failed;
    buffer_free(&shown);
}

// These two take over what they write.

static void write_paragraph(Report *report, const char *start, Buffer *text) {
    buffer_printf(&report->text, "\n%s", start);
    write_text(report, buffer_slice(text));
    buffer_append_byte(&report->text, '\n');
    report->text.failed |= text->failed;
    buffer_free(text);
}

static void write_table(Report *report, Table *table) {
    Buffer *out = &report->text;
    out->failed |= table->cells.failed;
    buffer_append_byte(out, '\n');
    const char *cells = buffer_slice(&table->cells).data;
    for (size_t row = 0; *cells && !out->failed; row++, cells++) {
        size_t columns = 0;
        for (; *cells != '\n'; columns++) {
            Slice cell = {cells, strcspn(cells, "\t")};
            buffer_append_text(out, "| ");
            write_text(report, cell);
            buffer_append_byte(out, ' ');
            cells += cell.size + 1;
        }
        buffer_append_text(out, "|\n");
        while (!row && columns--) buffer_append_text(out, columns ? "|---" : "|---|\n");
    }
    buffer_free(&table->cells);
}

bool print_report(const json_t *findings, const Secrets *secrets, Error *error) {
    const json_t *variants = variants_of(findings);
    Report report = {.secrets = secrets};
    buffer_append_text(&report.text, "## Belay validation report\n");
    Buffer line = {0};
    append_verdict(&line, findings);
    write_paragraph(&report, "**Result:** ", &line);
    Table table = table_new("MACHINE\tDETAIL");
    add_machine(&table, findings);
    write_table(&report, &table);
    for (size_t i = 0; i < json_array_size(variants); i++) {
        append_heading(&line, json_array_get(variants, i));
        write_paragraph(&report, "### ", &line);
        table = table_of_checks(json_array_get(variants, i));
        write_table(&report, &table);
    }
    return print_buffer(&report.text, error);
}
