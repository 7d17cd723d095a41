/*
 * A launch is matched with debug information by a hash of its kernel's symbol and of the sizes of
 * its parameters. Their offsets depend on the device, and are always taken from the driver.
 */
#ifndef CULENS_PARAMS_FINGERPRINT_H
#define CULENS_PARAMS_FINGERPRINT_H

#include "base/hash.h"
#include "format/record.h"
#include "params/catalog.h"

static inline uint64_t signature_fingerprint(const struct signature *kernel)
{
	uint64_t hash = hash_string(kernel->param_count, kernel->symbol);

	for (uint32_t i = 0; i < kernel->param_count; i++)
		hash = hash_word(hash, kernel->params[i].type->size);
	return hash;
}

static inline uint64_t kernel_fingerprint(const struct record_kernel *kernel)
{
	uint64_t hash = hash_string(record_kernel_params(kernel), record_kernel_symbol(kernel));

	for (uint32_t i = 0; i < record_kernel_params(kernel); i++)
		hash = hash_word(hash, kernel->params[i].size);
	return hash;
}

#endif
