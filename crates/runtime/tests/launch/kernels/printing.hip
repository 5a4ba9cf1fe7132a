#include <hip/hip_runtime.h>

#define KERNEL extern "C" __global__ void

KERNEL formats(const char *text, int negative, float real) {
  printf("plain 100%%\n");
  printf("%d %u %5x|%-4c|%lld %hhu\n", negative, negative, 255, 'w', -(1ll << 40), 257);
  printf("%.2f %e %g %+08.3f\n", real, real, real * 1e10, 2.5);
  printf("%s|%.3s|%*d|%p\n", text, "literal", 4, 7, (void *)0x1234);
  printf(text);
}

KERNEL everyone(int width) { printf("%*d\n", width, blockIdx.x * blockDim.x + threadIdx.x); }
