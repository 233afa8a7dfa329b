// One variant's checks. Each check adds a row, and a failed row makes the variant unsound.
#pragma once

#include "cli/validate/findings.h"
#include "cli/validate/trial.h"
#include "protocol/location.h"

typedef enum { RESULT_PASS, RESULT_FAIL, RESULT_SKIP } Result;

// From the files' headers; 0 where they do not say.
typedef struct {
    double layers, width, ffn_width;
    uint32_t window; // of attention
    uint32_t feed;   // the tokens that an ONNX folder takes in one run
} Shape;

typedef struct {
    uint32_t variant; // from 1
    EngineKind engine;
    json_t *rows; // NULL once memory has run out
    bool failed, passed_self_check;
    Shape shape;

    // These are known once it has loaded.
    char device[32];
    bool embeds;
    uint32_t context_length; // 0 if a vendor does not say
    Tokens passage;          // the built-in text

    // For the comparison: the logits that predict the passage's tokens, a row for each.
    Buffer logits;
    size_t vocabulary, positions;
} Exam;

// exam.c
void exam_add(Exam *exam, const char *check, Result result, const char *format, ...)
    PRINTF_LIKE(4, 5);
// Adds a failed row for a request that failed. `when` comes before its message.
void exam_add_failure(Exam *exam, const char *check, const Outcome *outcome, const char *when);
// Adds the row of a load that worked, from the outcome of a reply.
void exam_add_load(Exam *exam, const Trial *trial, uint64_t load_ns);
// Takes over the object, and gives its members to the latest row.
void exam_note(Exam *exam, json_t *members);
void exam_free(Exam *exam);

// files.c
Shape read_shape(const char *path);
void check_files(Exam *exam, Trial *trial, const char *home, const char *name_or_path);

// workings.c
bool check_load(Exam *exam, Trial *trial);
void check_self(Exam *exam, Trial *trial);
void check_decode(Exam *exam, Trial *trial);
// Gets the logits after the first `count` of `tokens` from what the worker has cached, and then
// from nothing, and says whether they agree.
bool run_warm_and_cold(Exam *exam, Trial *trial, const Tokens *tokens, size_t count, bool *agree);
// "the same" on the `cpu` engine, whose logits agree in every bit.
const char *agreement_of(const Exam *exam);

// chats.c
bool check_chat_load(Exam *exam, Trial *trial);
void check_chat_decode(Exam *exam, Trial *trial);
void check_chat_lengths(Exam *exam, Trial *trial, uint64_t deadline);

// vectors.c
// Embeds the passage's first tokens, as one text for each of `lengths`.
bool embed_lengths(const Exam *exam, Trial *trial, const size_t *lengths, size_t count);
void check_vector_lengths(Exam *exam, Trial *trial, uint64_t deadline);

// lengths.c
// Starts on no boundary that would take it past the deadline, which is in uv_hrtime's time.
void check_lengths(Exam *exam, Trial *trial, uint32_t chunk_length, uint64_t deadline);

// compare.c
// The KL divergence of one row of logits from another, in nats.
double divergence_of(const float *logits, const float *reference, size_t count);
void collect_logits(Exam *exam, Trial *trial);
// Adds a row to each exam that has logits.
void compare_exams(Exam *exams, size_t count);
