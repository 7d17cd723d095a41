/* The dozen calls that a framework makes to cuDNN for each operation. */
#include "agent/plan.h"
#include "agent/shortcuts.h"
#include "agent/stacks.h"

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
	uint64_t stack = binding->is_sited ? stacks_take_with_caller(CPU_CALLER()) : 0, end, *word;
	struct ring_call *call = push_wide(binding, arguments);
	const volatile uint64_t *words = open_call_words(call);
	struct ring_record *out;
	int result;

	if (binding->is_sited)
		open_call_set_stack(call, stack);
	ordered_store(&call->token, cpu_ticks());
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
		const volatile uint32_t *from = (const uint32_t *)arguments[array.word];
		uint32_t each = binding->selector_word ? element_sizes[selected] : array.size;
		uint32_t size = length * each, *to = (uint32_t *)(word + 1);

		if (unlikely(!from || (each != 4 && each != 8)))
			return NULL;
		*(struct capture *)word = (struct capture){array.member, size, 0, 0};
		word += capture_span(size) / 8;
		word[-1] = 0;
		for (uint32_t unit = 0; unit < size / 4; unit++)
			to[unit] = from[unit];
	}
	return word;
}

/*
 * No other thread has yet seen a descriptor whose creation was only counted, so its setters need
 * only follow this thread's last record, and read no clock.
 */
HOT int shortcut_setter(NARROW_PARAMS)
{
	struct ring_call *call = push_narrow(binding->function, a, b, c, d, e);
	bool is_timed = !fleeting_find(&self.fleeting, a);
	struct ring_record *out;
	uint64_t end, *word;
	int result;

	if (is_timed)
		ordered_store(&call->token, cpu_ticks());
	else
		open_call_start_counting(call, binding->function);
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

/* Of the backend's descriptors, all but variant packs lead to plans, which may be tuned. */
HOT int shortcut_create(NARROW_PARAMS)
{
	struct fleeting *fleeting = &self.fleeting;
	const uint64_t *made = (const uint64_t *)(binding->words == 1 ? a : b);
	bool is_counted = fleeting_has_room(fleeting) &&
			  (binding->words == 1 || (uint32_t)a == BACKEND_VARIANT_PACK);
	int result = (is_counted ? shortcut_counted : shortcut_sited)(NARROW_ARGUMENTS);

	if (unlikely(result || !made))
		return result;
	if (unlikely(!is_counted))
		fleeting_note_recorded(fleeting, *made);
	else if (likely(fleeting_has_room(fleeting)))
		fleeting->unrecorded[fleeting->count++] = *made;
	return result;
}

HOT int shortcut_destroy(NARROW_PARAMS)
{
	uint64_t *slot = fleeting_find(&self.fleeting, a);

	if (unlikely(!slot)) {
		self.fleeting.live--;
		return shortcut_simple(NARROW_ARGUMENTS);
	}
	fleeting_remove(&self.fleeting, slot);
	return shortcut_counted(NARROW_ARGUMENTS);
}

HOT int shortcut_finalize(NARROW_PARAMS)
{
	return (fleeting_find(&self.fleeting, a) ? shortcut_counted
						 : shortcut_simple)(NARROW_ARGUMENTS);
}
