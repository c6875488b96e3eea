/* Multiplies two float16 matrices with matmul.tl, and checks the product.
 *
 *   tlc matmul.tl -o matmul.cubin && cc host.c -o host && ./host
 *   tlc matmul.tl -t cpu -o matmul.o && cc -DON_CPU host.c matmul.o -lm -o host && ./host
 */
#include "device.h"
#include "matmul.h"

enum { M = matmul_A_dim0, K = matmul_A_dim1, N = matmul_B_dim1 };

/* The inputs are -1, 0 or 1, so that every sum is a small integer, which float16 holds exactly. */
static uint16_t* random_matrix(size_t count) {
  static const uint16_t values[] = {0xBC00, 0x0000, 0x3C00};
  uint16_t* matrix = malloc(count * sizeof *matrix);
  for (size_t i = 0; i < count; ++i) matrix[i] = values[rand() % 3];
  return matrix;
}

static double from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent ? (1024 + fraction) * (double)(1u << (exponent - 1)) : fraction;
  return (bits >> 15 ? -size : size) / (1 << 24);
}

int main(int argc, char** argv) {
  uint16_t *a = random_matrix((size_t)M * K), *b = random_matrix((size_t)K * N), *c = random_matrix((size_t)M * N);
  device_open();
  void* device_a = device_copy_of(a, sizeof *a * M * K);
  void* device_b = device_copy_of(b, sizeof *b * K * N);
  void* device_c = device_copy_of(c, sizeof *c * M * N);

  int status = TLC_SUCCESS;
#if !defined(ON_CPU) && !defined(TLC_LINKED)
  status = matmul_load(argc > 1 ? argv[1] : "matmul.cubin");
#else
  (void)argc, (void)argv;
#endif
  if (status == TLC_SUCCESS) status = matmul(device_a, device_b, device_c, NULL);
  if (status != TLC_SUCCESS) {
    fprintf(stderr, "matmul: %s\n", matmul_error(status));
    return 1;
  }
  device_read(c, device_c, sizeof *c * M * N);

  /* Some elements of every row. */
  for (size_t i = 0; i < M; ++i) {
    for (size_t j = (size_t)rand() % N; j < N; j += N / 4 + 1) {
      double sum = 0;
      for (size_t k = 0; k < K; ++k) sum += from_half(a[i * K + k]) * from_half(b[k * N + j]);
      if (from_half(c[i * N + j]) == sum) continue;
      fprintf(stderr, "C[%zu, %zu] is %g, and should be %g\n", i, j, from_half(c[i * N + j]), sum);
      return 1;
    }
  }
  printf("the %d x %d x %d product is right\n", M, N, K);
  return 0;
}
