// The kernels over floats, 256 bits wide.
#define VECTOR_BITS 256

#include "kernels/x86/activation.h"
#include "kernels/x86/attention.h"
#include "kernels/x86/delta_rule.h"
#include "kernels/x86/matmul_float.h"
