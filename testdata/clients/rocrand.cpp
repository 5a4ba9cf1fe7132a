// Draws numbers from rocRAND's kernels, and checks them against the published algorithms.
// With any argument, it has a bug: its buffers are one number short.
#include <hip/hip_runtime_api.h>
#include <rocrand/rocrand.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(condition)                                                     \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
      exit(3);                                                                \
    }                                                                         \
  } while (0)

// No multiple of a vector or a work-group, so that the kernels must handle a tail.
constexpr uint32_t COUNT = 100'002;
constexpr uint64_t SEED = 0x0123'4567'89ab'cdef;
static uint32_t room = COUNT;

// Word `index` of Philox 4x32-10 (Salmon et al., 2011).
static uint32_t philox(uint32_t index) {
  std::array<uint32_t, 4> words = {index / 4, 0, 0, 0};
  uint32_t low = uint32_t(SEED), high = SEED >> 32;
  for (int round = 0; round < 10; ++round, low += 0x9e3779b9, high += 0xbb67ae85) {
    uint64_t first = uint64_t(words[0]) * 0xd2511f53, second = uint64_t(words[2]) * 0xcd9e8d57;
    words = {uint32_t(second >> 32) ^ words[1] ^ low, uint32_t(second),
             uint32_t(first >> 32) ^ words[3] ^ high, uint32_t(first)};
  }
  return words[index % 4];
}

static double uniform(uint32_t index) { return std::ldexp(philox(index) + 1.0, -32); }

// Box and Muller's transform of a pair of words.
static double normal(uint32_t index) {
  double angle = 2 * M_PI * uniform(index | 1);
  return std::sqrt(-2 * std::log(float(uniform(index & ~1)))) * (index % 2 ? std::cos(angle) : std::sin(angle));
}

// Sobol's first dimension: the index's Gray code, with its bits reversed.
static uint32_t sobol(uint32_t index) {
  uint32_t reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= ((index ^ index >> 1) >> bit & 1) << (31 - bit);
  return reversed;
}

template <typename T, typename... Parameters>
std::vector<T> draw(rocrand_rng_type type, rocrand_status (*generate)(rocrand_generator, T*, size_t, Parameters...),
                    Parameters... parameters) {
  rocrand_generator generator;
  T* buffer;
  std::vector<T> values(COUNT);
  EXPECT(rocrand_create_generator(&generator, type) == ROCRAND_STATUS_SUCCESS);
  EXPECT(type == ROCRAND_RNG_QUASI_SOBOL32 || rocrand_set_seed(generator, SEED) == ROCRAND_STATUS_SUCCESS);
  EXPECT(hipMalloc(&buffer, room * sizeof(T)) == hipSuccess);
  EXPECT(generate(generator, buffer, COUNT, parameters...) == ROCRAND_STATUS_SUCCESS);
  EXPECT(hipDeviceSynchronize() == hipSuccess);
  EXPECT(hipMemcpy(values.data(), buffer, COUNT * sizeof(T), hipMemcpyDeviceToHost) == hipSuccess);
  EXPECT(hipFree(buffer) == hipSuccess);
  EXPECT(rocrand_destroy_generator(generator) == ROCRAND_STATUS_SUCCESS);
  return values;
}

int main(int count, char**) {
  room -= count > 1;
  auto words = draw(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, rocrand_generate);
  for (uint32_t i = 0; i < COUNT; ++i) EXPECT(words[i] == philox(i));
  auto uniforms = draw(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, rocrand_generate_uniform);
  for (uint32_t i = 0; i < COUNT; ++i) EXPECT(std::abs(uniforms[i] - uniform(i)) < 2e-7);
  auto normals = draw(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, rocrand_generate_normal, 0.0f, 1.0f);
  for (uint32_t i = 0; i < COUNT; ++i) EXPECT(std::abs(normals[i] - normal(i)) < 1e-4);
  auto points = draw(ROCRAND_RNG_QUASI_SOBOL32, rocrand_generate);
  for (uint32_t i = 0; i < COUNT; ++i) EXPECT(points[i] == sobol(i));
}
