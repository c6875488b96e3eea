#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef TLC_STATUS_DEFINED
#define TLC_STATUS_DEFINED
/* What a launcher returns. The numbers are fixed. */
enum tlc_status {
  TLC_SUCCESS = 0,
  TLC_ERROR_NULL_POINTER = 1,  /* A tensor that is used and not empty, or the workspace, is null. */
  TLC_ERROR_MISALIGNED = 2,    /* A tensor or the workspace lacks the alignment that its comment gives. */
  TLC_ERROR_SIZE = 3,          /* A size is negative or too large. */
  TLC_ERROR_REQUIREMENT = 4,   /* The sizes or scalars break an assumption of the source. */
  TLC_ERROR_NO_VARIANT = 5,    /* No variant's condition holds. */
  TLC_ERROR_ARCHITECTURE = 6,  /* No image runs on this GPU. */
  TLC_ERROR_NO_DRIVER = 7,     /* The driver is missing, or too old. */
  TLC_ERROR_NO_DEVICE = 8,     /* The driver sees no GPU. */
  TLC_ERROR_NOT_LOADED = 9,    /* NAME_load has not succeeded. */
  TLC_ERROR_IMAGE = 10,        /* The file is unreadable, or not the one that this header was made with. */
  TLC_ERROR_HOST_MEMORY = 11,  /* The host is out of memory. */
  TLC_ERROR_ASSERTION = 12,    /* An assertion failed in a kernel on the CPU. */
  TLC_ERROR_DRIVER = 1000      /* From here on, this plus the CUresult or hipError_t. */
};
#endif
