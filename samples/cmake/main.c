#include "../device.h"
#include "axpy.h"
#include "kernels.h"

enum { MOST_ROWS = 1001, MOST_WIDTH = 512 };
static float x[MOST_ROWS * MOST_WIDTH], sums[MOST_ROWS];

static int fails(const char* what) {
  fprintf(stderr, "%s\n", what);
  return 1;
}

/* Leaves twice the sum of squares of each row, plus the sum of its positive elements. */
static int check(int rows, int width) {
  float *device_x = device_copy_of(x, sizeof x), *squares = device_copy_of(sums, sizeof sums);
  float* total = device_copy_of(sums, sizeof sums);
  int status = sum_square(device_x, squares, rows, width, NULL);
  if (!status) status = sum_relu(device_x, total, rows, width, NULL);
  if (!status) status = axpy(squares, total, 2, rows, NULL);
  if (status) return fails(axpy_error(status));
  device_read(sums, total, sizeof sums);
  for (int i = 0; i < rows; ++i) {
    float want = 0;
    for (const float* p = x + i * width; p < x + (i + 1) * width; ++p) want += 2 * *p * *p + (*p > 0 ? *p : 0);
    if (sums[i] != want) return fails("a sum is wrong");
  }
  return 0;
}

int main(void) {
  for (int i = 0; i < MOST_ROWS * MOST_WIDTH; ++i) x[i] = (float)(rand() % 9 - 4);
  device_open();
  if (check(3, 128) || check(MOST_ROWS, 128) || check(256, 512) || check(MOST_ROWS, 512)) return 1;
  if (sum_relu(NULL, NULL, 1, 100, NULL) != TLC_ERROR_NO_VARIANT) return fails("a width of 100 has no variant");
  puts("every variant is right");
  return 0;
}
