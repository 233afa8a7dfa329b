// The part of ONNX Runtime's C interface that Belay calls, declared here so that building needs no
// header of its maker's. The runtime hands out one table of functions, which only ever grows at
// its end. tests/providers/test_api.py holds these declarations to the real header.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The table of ONNX Runtime 1.N has the version N. AMD's Ryzen AI 1.7 comes with 1.23.
enum { ORT_OLDEST_API = 23, ORT_AUDIT_API = 24 };

#ifndef ORT_API_VERSION // that test has the real types

typedef struct OrtAllocator OrtAllocator;
typedef struct OrtEnv OrtEnv;
typedef struct OrtEpAssignedNode OrtEpAssignedNode;
typedef struct OrtEpAssignedSubgraph OrtEpAssignedSubgraph;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtKeyValuePairs OrtKeyValuePairs;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus; // NULL means success
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;

typedef void OrtPath; // as path_native gives it

#endif

// Each enumeration is passed as an int.
enum { LOG_LEVEL_ERROR = 3 };
enum { FAILURE_NO_FILE = 3, FAILURE_BAD_FILE = 7, FAILURE_NO_KERNEL = 9, FAILURE_BAD_GRAPH = 10 };
enum { OPTIMIZE_NOTHING = 0, OPTIMIZE_BASIC = 1, OPTIMIZE_EXTENDED = 2, OPTIMIZE_ALL = 99 };
enum { HARDWARE_CPU = 0, HARDWARE_GPU = 1, HARDWARE_NPU = 2 };
enum { ALLOCATOR_DEVICE = 0, MEMORY_DEFAULT = 0 };

// What the library's one export, OrtGetApiBase, returns.
typedef struct {
    const void *(*table)(uint32_t version); // NULL for a version that it does not have
    const char *(*version)(void);
} OrtEntry;

typedef void OrtLogSink(void *user, int level, const char *category, const char *id,
                        const char *place, const char *message);
typedef const char *const *OrtNames;

// The place in the table, result, name and parameters of each function.
// clang-format off
#define ORT_FUNCTIONS(X) \
    X(1, int, GetErrorCode, const OrtStatus *) \
    X(2, const char *, GetErrorMessage, const OrtStatus *) \
    X(4, OrtStatus *, CreateEnvWithCustomLogger, OrtLogSink *, void *, int, const char *, \
      OrtEnv **) \
    X(6, OrtStatus *, DisableTelemetryEvents, const OrtEnv *) \
    X(7, OrtStatus *, CreateSession, const OrtEnv *, const OrtPath *, const OrtSessionOptions *, \
      OrtSession **) \
    X(9, OrtStatus *, Run, OrtSession *, const OrtRunOptions *, OrtNames, const OrtValue *const *, \
      size_t, OrtNames, size_t, OrtValue **) \
    X(10, OrtStatus *, CreateSessionOptions, OrtSessionOptions **) \
    X(17, OrtStatus *, DisableMemPattern, OrtSessionOptions *) \
    X(19, OrtStatus *, DisableCpuMemArena, OrtSessionOptions *) \
    X(23, OrtStatus *, SetSessionGraphOptimizationLevel, OrtSessionOptions *, int) \
    X(24, OrtStatus *, SetIntraOpNumThreads, OrtSessionOptions *, int) \
    X(30, OrtStatus *, SessionGetInputCount, const OrtSession *, size_t *) \
    X(31, OrtStatus *, SessionGetOutputCount, const OrtSession *, size_t *) \
    X(33, OrtStatus *, SessionGetInputTypeInfo, const OrtSession *, size_t, OrtTypeInfo **) \
    X(34, OrtStatus *, SessionGetOutputTypeInfo, const OrtSession *, size_t, OrtTypeInfo **) \
    X(36, OrtStatus *, SessionGetInputName, const OrtSession *, size_t, OrtAllocator *, char **) \
    X(37, OrtStatus *, SessionGetOutputName, const OrtSession *, size_t, OrtAllocator *, char **) \
    X(39, OrtStatus *, CreateRunOptions, OrtRunOptions **) \
    X(49, OrtStatus *, CreateTensorWithDataAsOrtValue, const OrtMemoryInfo *, void *, size_t, \
      const int64_t *, size_t, int, OrtValue **) \
    X(51, OrtStatus *, GetTensorMutableData, OrtValue *, void **) \
    X(55, OrtStatus *, CastTypeInfoToTensorInfo, const OrtTypeInfo *, \
      const OrtTensorTypeAndShapeInfo **) \
    X(60, OrtStatus *, GetTensorElementType, const OrtTensorTypeAndShapeInfo *, int *) \
    X(61, OrtStatus *, GetDimensionsCount, const OrtTensorTypeAndShapeInfo *, size_t *) \
    X(62, OrtStatus *, GetDimensions, const OrtTensorTypeAndShapeInfo *, int64_t *, size_t) \
    X(65, OrtStatus *, GetTensorTypeAndShape, const OrtValue *, OrtTensorTypeAndShapeInfo **) \
    X(68, OrtStatus *, CreateMemoryInfo, const char *, int, int, int, OrtMemoryInfo **) \
    X(75, OrtStatus *, AllocatorAlloc, OrtAllocator *, size_t, void **) \
    X(76, OrtStatus *, AllocatorFree, OrtAllocator *, void *) \
    X(77, OrtStatus *, AllocatorGetInfo, const OrtAllocator *, const OrtMemoryInfo **) \
    X(78, OrtStatus *, GetAllocatorWithDefaultOptions, OrtAllocator **) \
    X(92, void, ReleaseEnv, OrtEnv *) \
    X(93, void, ReleaseStatus, OrtStatus *) \
    X(94, void, ReleaseMemoryInfo, OrtMemoryInfo *) \
    X(95, void, ReleaseSession, OrtSession *) \
    X(96, void, ReleaseValue, OrtValue *) \
    X(97, void, ReleaseRunOptions, OrtRunOptions *) \
    X(98, void, ReleaseTypeInfo, OrtTypeInfo *) \
    X(99, void, ReleaseTensorTypeAndShapeInfo, OrtTensorTypeAndShapeInfo *) \
    X(100, void, ReleaseSessionOptions, OrtSessionOptions *) \
    X(130, OrtStatus *, AddSessionConfigEntry, OrtSessionOptions *, const char *, const char *) \
    X(131, OrtStatus *, CreateAllocator, const OrtSession *, const OrtMemoryInfo *, \
      OrtAllocator **) \
    X(132, void, ReleaseAllocator, OrtAllocator *) \
    X(165, OrtStatus *, AddRunConfigEntry, OrtRunOptions *, const char *, const char *) \
    X(216, OrtStatus *, SessionOptionsAppendExecutionProvider, OrtSessionOptions *, const char *, \
      OrtNames, OrtNames, size_t) \
    X(228, OrtStatus *, RegisterCustomOpsLibrary_V2, OrtSessionOptions *, const OrtPath *) \
    X(284, OrtStatus *, SetEpDynamicOptions, OrtSession *, OrtNames, OrtNames, size_t) \
    X(297, const char *, GetKeyValue, const OrtKeyValuePairs *, const char *) \
    X(301, OrtStatus *, RegisterExecutionProviderLibrary, OrtEnv *, const char *, const OrtPath *) \
    X(303, OrtStatus *, GetEpDevices, const OrtEnv *, const OrtEpDevice *const **, size_t *) \
    X(304, OrtStatus *, SessionOptionsAppendExecutionProvider_V2, OrtSessionOptions *, OrtEnv *, \
      const OrtEpDevice *const *, size_t, OrtNames, OrtNames, size_t) \
    X(307, int, HardwareDevice_Type, const OrtHardwareDevice *) \
    X(312, const char *, EpDevice_EpName, const OrtEpDevice *) \
    X(314, const OrtKeyValuePairs *, EpDevice_EpMetadata, const OrtEpDevice *) \
    X(316, const OrtHardwareDevice *, EpDevice_Device, const OrtEpDevice *)

// Those from ORT_AUDIT_API on, which are NULL for an older runtime.
#define ORT_AUDIT_FUNCTIONS(X) \
    X(407, OrtStatus *, Session_GetEpGraphAssignmentInfo, const OrtSession *, \
      const OrtEpAssignedSubgraph *const **, size_t *) \
    X(408, OrtStatus *, EpAssignedSubgraph_GetEpName, const OrtEpAssignedSubgraph *, \
      const char **) \
    X(409, OrtStatus *, EpAssignedSubgraph_GetNodes, const OrtEpAssignedSubgraph *, \
      const OrtEpAssignedNode *const **, size_t *) \
    X(411, OrtStatus *, EpAssignedNode_GetDomain, const OrtEpAssignedNode *, const char **) \
    X(412, OrtStatus *, EpAssignedNode_GetOperatorType, const OrtEpAssignedNode *, const char **)
// clang-format on

typedef struct {
#define ORT_DECLARE(place, result, name, ...) result (*name)(__VA_ARGS__); // NOLINT: a declarator
    ORT_FUNCTIONS(ORT_DECLARE)
    ORT_AUDIT_FUNCTIONS(ORT_DECLARE)
#undef ORT_DECLARE
} OrtFunctions;
