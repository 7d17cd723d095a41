#include "agent/nvtx_names.h"

#include <stdatomic.h>

#include "agent/pages.h"
#include "base/hash.h"

#define SLOTS (64 * KIB)
#define MOST_PROBES 64
#define STORE_SIZE (4 * MIB)

/* Without a lock, so that a fork cannot leave it held. The text at offset 0 is empty. */
struct registry {
	_Atomic uint32_t slots[SLOTS];
	_Atomic uint64_t used;
	char store[STORE_SIZE];
};

static const char no_room[] = "(one name too many)";
static struct registry *_Atomic registry;

const char *nvtx_narrow(char out[RANGE_MAX_NAME], const wchar_t *wide)
{
	static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
	char *at = out;

	for (; wide && *wide && at + ARRAY_SIZE(leads) < out + RANGE_MAX_NAME; wide++) {
		uint32_t code = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : 0xfffd;
		int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

		*at++ = (char)(leads[more] | code >> 6 * more);
		while (more--)
			*at++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	}
	*at = '\0';
	return out;
}

static struct registry *open_registry(void)
{
	struct registry *fresh = registry ? NULL : pages_take(sizeof(*fresh));

	if (fresh && !atomic_compare_exchange_strong(&registry, &(struct registry *){NULL}, fresh))
		pages_return(fresh, sizeof(*fresh));
	return registry;
}

/* Returns where, or 0. */
static uint32_t store(struct registry *names, const char *text, size_t length)
{
	uint64_t at = atomic_fetch_add(&names->used, length + 1) + 1;

	if (at + length >= STORE_SIZE)
		return 0;
	memcpy(names->store + at, text, length);
	return at;
}

const void *nvtx_register(const char *text)
{
	struct registry *names = open_registry();
	size_t length = strnlen(text, RANGE_MAX_NAME - 1);
	uint64_t home = hash_bytes(0, text, length);

	for (size_t probe = 0; names && probe < MOST_PROBES; probe++) {
		_Atomic uint32_t *slot = &names->slots[(home + probe) % SLOTS];
		uint32_t at = *slot;

		if (!at) {
			uint32_t stored = store(names, text, length);

			if (!stored)
				break;
			if (atomic_compare_exchange_strong(slot, &at, stored))
				at = stored;
		}
		if (!strncmp(names->store + at, text, length) && !names->store[at + length])
			return names->store + at;
	}
	return no_room;
}

const char *nvtx_registered(const void *handle)
{
	const struct registry *names = registry;

	return handle == no_room ||
			       (names && (uintptr_t)handle - (uintptr_t)names->store < STORE_SIZE)
		       ? handle
		       : "";
}
