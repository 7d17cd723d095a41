#include "format/ring.h"

void ring_writer_init(struct ring_writer *writer, struct ring *ring)
{
	uint64_t head = relaxed_load(&ring->head);

	writer->ring = ring;
	writer->cursor = writer->limit = ring->data + (head & (ring->size - 1));
	writer->bias = head - (uintptr_t)writer->cursor;
}

bool ring_make_room(struct ring_writer *writer, size_t size)
{
	struct ring *ring = writer->ring;
	/* Pairs with ring_release: the reader is done with these bytes before we reuse them. */
	uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
	uint64_t unused = ring->size - ((uintptr_t)writer->cursor + writer->bias - tail);
	uint64_t to_end = ring->data + ring->size - writer->cursor;

	if (to_end < size && unused >= to_end) {
		if (to_end >= sizeof(struct ring_record))
			((struct ring_record *)writer->cursor)->record.kind = RECORD_WRAP;
		ring_publish(writer, to_end);
		writer->cursor = ring->data;
		writer->bias += ring->size;
		unused -= to_end;
		to_end = ring->size;
	}
	writer->limit = writer->cursor + LEAST(unused, to_end);
	return ring_has_room(writer, size);
}

void ring_reader_init(struct ring_reader *reader, struct ring *ring, uint32_t size)
{
	*reader = (struct ring_reader){.ring = ring, .size = size};
}

uint64_t ring_read(struct ring_reader *reader)
{
	uint64_t head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);

	if (head - reader->tail > reader->size || head % 8) {
		reader->damaged += reader->head != (head & ~7ULL);
		reader->tail = head &= ~7ULL;
	}
	reader->head = head;
	return head - reader->tail;
}

uint64_t ring_copy_call(struct ring *ring, int depth, struct record *out)
{
	struct ring_call *call = &ring->calls[depth];
	uint64_t token = atomic_load_explicit(&call->token, memory_order_acquire);

	/* Each load acquires, so that none of them can pass the second look at the token. */
	*out = (struct record){
		.kind = RECORD_OPEN,
		.depth = depth,
		.flags = atomic_load_explicit(&call->flags, memory_order_acquire),
		.function = atomic_load_explicit(&call->function, memory_order_acquire),
		.tid = atomic_load_explicit(&call->tid, memory_order_acquire),
	};
	if (!token || out->function >= api_builtin.function_count)
		return 0;
	out->words = api_function_words(&api_builtin.functions[out->function]);
	for (int i = 0; i < out->words; i++)
		out->payload[i] = atomic_load_explicit(&call->words[i], memory_order_acquire);
	if (out->flags & RECORD_STACKED)
		out->payload[out->words++] =
			atomic_load_explicit(&call->stack, memory_order_acquire);
	return relaxed_load(&call->token) == token ? token : 0;
}
