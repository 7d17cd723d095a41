/* The dozen calls that a framework makes to cuDNN for each operation. */
#include "agent/plan.h"
#include "agent/shortcuts.h"
#include "agent/stubs.h"

#define SETTER_MAX_ELEMENTS 16
#define SETTER_RECORD                                                                              \
	(sizeof(struct ring_record) + 8L * NARROW_WORDS +                                          \
	 SIMPLE_MAX_OUTPUTS * capture_span(8L * SETTER_MAX_ELEMENTS))
#define SCALED_RECORD(words)                                                                       \
	(sizeof(struct ring_record) + 8L * ((words) + 1) + MAX_FOLLOWED * capture_span(8))

/* From cudnn.h. */
#define BACKEND_VARIANT_PACK 16

/* A float is read with the four bytes after it, since only the model knows its type. */
HOT int shortcut_scaled(struct binding *binding, struct cpu_arguments *arguments)
{
	uint64_t stack = binding->is_sited ? stacks_take_with_caller(CPU_LINK()) : 0, end, *word;
	struct ring_call *call = push_wide(binding, arguments);
	const volatile uint64_t *words = open_call_words(call);
	struct ring_record *out;
	int result;

	if (binding->is_sited)
		open_call_set_stack(call, stack);
	start_timing(call, binding->is_sited);
	result = cpu_call(relaxed_load(&binding->target), arguments, binding->stack_words);
	end = cpu_ticks();
	out = begin_record(call, end, result, SCALED_RECORD(binding->words));
	if (unlikely(!out))
		return call_finish_recorded(call, end, result);

	word = out->record.payload;
	for (int i = 0; i < binding->words; i++)
		*word++ = words[i];
	for (int i = 0; i < binding->followed_count; i++) {
		uint64_t scale = words[binding->followed[i].word];

		if (unlikely(!scale || scale % CPU_PAGE > CPU_PAGE - 8))
			return call_finish_recorded(call, end, result);
		*(struct capture *)word++ = (struct capture){binding->followed[i].member, 8, 0, 0};
		*word++ = api_load((const void *)scale, 8);
	}
	if (binding->is_sited)
		*word++ = stack;
	return finish_record(call, out, word);
}

/* Whole 4-byte units. Most are a few words: those are four that may overlap, with no loop. */
static ALWAYS_INLINE void copy_units(uint8_t *to, const uint8_t *from, size_t size)
{
	if (likely(size >= 8 && size <= 32)) {
		UNROLLED
		for (size_t at = 0; at < 32; at += 8)
			memcpy(to + LEAST(at, size - 8), from + LEAST(at, size - 8), 8);
		return;
	}
	for (size_t at = 0; at < size; at += 4)
		*(uint32_t *)(to + at) = *(const volatile uint32_t *)(from + at);
}

/* Returns NULL where they are not short arrays of whole 4-byte units. */
static ALWAYS_INLINE uint64_t *copy_arrays(uint64_t *word, const struct binding *binding,
					   const uint64_t *arguments)
{
	uint32_t length = arguments[binding->length_word - 1];
	uint32_t selected = binding->selector_word ? arguments[binding->selector_word - 1] : 0;

	if (unlikely(length - 1 >= SETTER_MAX_ELEMENTS || selected >= sizeof(element_sizes)))
		return NULL;
	for (int i = 0; i < binding->followed_count; i++) {
		struct followed array = binding->followed[i];
		const uint8_t *from = (const uint8_t *)arguments[array.word];
		uint32_t each = binding->selector_word ? element_sizes[selected] : array.size;
		uint32_t size = length * each;
		uint8_t *to = (uint8_t *)(word + 1);

		if (unlikely(!from || (each != 4 && each != 8)))
			return NULL;
		*(struct capture *)word = (struct capture){array.member, size, 0, 0};
		word += capture_span(size) / 8;
		word[-1] = 0;
		copy_units(to, from, size);
	}
	return word;
}

static ALWAYS_INLINE int record_setter(NARROW_PARAMS, uint16_t function, bool is_timed)
{
	struct ring_call *call = push_narrow(function, a, b, c, d, e);
	struct ring_record *out;
	uint64_t end, *word;
	int result;

	if (is_timed)
		ordered_store(&call->token, cpu_ticks());
	else
		open_call_start_counting(call, function);
	result = call_real(binding, a, b, c, d, e);
	end = is_timed || unlikely(result) ? cpu_ticks() : self.last_end;
	if (!is_timed && likely(thread_is_current())) {
		ordered_store(&call->flags, RECORD_UNTIMED);
		ordered_store(&call->token, end);
	}
	out = begin_record(call, end, result, SETTER_RECORD);
	if (unlikely(!out))
		return call_finish_recorded(call, end, result);

	memcpy(out->record.payload, open_call_words(call), 8L * NARROW_WORDS);
	word = copy_arrays(out->record.payload + binding->words, binding, open_call_words(call));
	return likely(word) ? finish_record(call, out, word)
			    : call_finish_recorded(call, end, result);
}

static NEVER_INLINE int set_timed(NARROW_PARAMS)
{
	return record_setter(NARROW_ARGUMENTS, binding->function, true);
}

/*
 * No other thread has yet seen a descriptor whose creation was only counted, so its setters need
 * only follow this thread's last record, and read no clock.
 */
static ALWAYS_INLINE int set(NARROW_PARAMS, uint16_t function)
{
	if (unlikely(!fleeting_find(&self.fleeting, a)))
		return set_timed(NARROW_ARGUMENTS);
	return record_setter(NARROW_ARGUMENTS, function, false);
}

/* Of the backend's descriptors, all but variant packs lead to plans, which may be tuned. */
static ALWAYS_INLINE int create(NARROW_PARAMS, uint16_t function)
{
	struct fleeting *fleeting = &self.fleeting;
	bool is_backend = function == API_cudnnBackendCreateDescriptor;
	const uint64_t *made = (const uint64_t *)(is_backend ? b : a);
	int result;

	if (unlikely(!fleeting_has_room(fleeting)) ||
	    unlikely(is_backend && (uint32_t)a != BACKEND_VARIANT_PACK)) {
		result = shortcut_sited(NARROW_ARGUMENTS);
		if (!result && made)
			fleeting_note_recorded(fleeting, *made);
		return result;
	}
	result = count_narrow(NARROW_ARGUMENTS, function);
	if (likely(!result) && likely(made) && likely(fleeting_has_room(fleeting)))
		fleeting->unrecorded[fleeting->count++] = *made;
	return result;
}

static ALWAYS_INLINE int destroy(NARROW_PARAMS, uint16_t function)
{
	uint64_t *slot = fleeting_find(&self.fleeting, a);

	if (unlikely(!slot)) {
		self.fleeting.live--;
		return shortcut_simple(NARROW_ARGUMENTS);
	}
	fleeting_remove(&self.fleeting, slot);
	return count_narrow(NARROW_ARGUMENTS, function);
}

static ALWAYS_INLINE int finalize(NARROW_PARAMS, uint16_t function)
{
	if (unlikely(!fleeting_find(&self.fleeting, a)))
		return shortcut_simple(NARROW_ARGUMENTS);
	return count_narrow(NARROW_ARGUMENTS, function);
}

int shortcut_setter(NARROW_PARAMS)
{
	return set(NARROW_ARGUMENTS, binding->function);
}

int shortcut_create(NARROW_PARAMS)
{
	return create(NARROW_ARGUMENTS, binding->function);
}

int shortcut_destroy(NARROW_PARAMS)
{
	return destroy(NARROW_ARGUMENTS, binding->function);
}

int shortcut_finalize(NARROW_PARAMS)
{
	return finalize(NARROW_ARGUMENTS, binding->function);
}

/* The version script hides the alias, which leaves the name with its version. */
#define OWN_ENTRY(name, path, shortcut)                                                            \
	NARROW_ENTRY(name, &own_binding_##name, path, shortcut)                                    \
	HOT __attribute__((alias("enter_" #name), visibility("default")))                          \
	cpu_narrow_function versioned_##name;                                                      \
	__asm__(".symver versioned_" #name "," #name "@" OWN_CUDNN_VERSION);
OWN_CUDNN_ENTRIES(OWN_ENTRY)
