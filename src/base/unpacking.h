/* How far any packed input is believed. */
#ifndef CULENS_BASE_UNPACKING_H
#define CULENS_BASE_UNPACKING_H

#include "base/macros.h"

/*
 * A file may unpack to this many times its packed bytes, and UNPACK_FREELY more. That keeps time
 * and memory in proportion to its size. cuSPARSE and NCCL come to 8 times.
 */
#define UNPACK_RATIO 256
#define UNPACK_FREELY (128 * MIB)

#endif
