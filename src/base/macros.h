#pragma once

// <uv.h> brings in the system's own on some systems.
#undef MIN
#undef MAX

#define GIB ((double)(1 << 30))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(n, unit) (((n) + (unit)-1) / (unit))
#define ROUND_UP(n, unit) (DIVIDE_UP(n, unit) * (unit))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
