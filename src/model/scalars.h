/* The libraries take alpha and beta through void pointers, so another argument tells their type. */
#ifndef CULENS_MODEL_SCALARS_H
#define CULENS_MODEL_SCALARS_H

#include "model/value.h"

/* Turns each API_SCALAR into a number, once descriptors are linked. One of unknown type stays. */
void scalars_read(const struct api_tables *api, struct values *values);

#endif
