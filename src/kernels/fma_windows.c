// MinGW's fmaf for x64 rounds more than once, and would change the bits. This one takes its place.
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__MINGW32__) && defined(__x86_64__)
// The product is exact in a double. If the sum is not, it takes its odd neighbour, which can never
// be a tie between two floats.
float fmaf(float x, float y, float z) {
    double product = (double)x * y, sum = product + z, part = sum - product;
    double lost = (product - (sum - part)) + (z - part);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (isfinite(sum) && lost != 0 && !(bits & 1)) bits += (lost > 0) == (sum > 0) ? 1 : -1;
    memcpy(&sum, &bits, sizeof sum);
    return (float)sum;
}
#endif
